"""The page's requests about the whole survey."""

import mimetypes
import tempfile
from pathlib import Path
from typing import Any

import flask
import msgspec
from msgspec.structs import replace
from werkzeug.exceptions import BadRequest, Conflict, HTTPException, NotFound

from tfcount.demo import access, downloads, page_state, photograph_routes
from tfcount.demo.model_process import QUESTIONS, AbandonedError
from tfcount.demo.photograph_routes import body
from tfcount.demo.survey import Survey
from tfcount.demo.worker import Worker
from tfcount.errors import TfcountError
from tfcount.images import listing
from tfcount.text.limits import MAX_QUESTION_LENGTH, TOO_LONG

MAX_FILE_BYTES = 500 * 10**6
# Python would ask Windows' registry, where other programs write wrong ones. A browser then refuses the file.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}


class _Asking(msgspec.Struct):
    question: str


class _Choice(msgspec.Struct):
    folder: str


def make_app(survey: Survey, worker: Worker, token: str) -> flask.Flask:
    for suffix, kind in _TYPES.items():
        mimetypes.add_type(kind, suffix)
    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_FILE_BYTES
    access.guard(app, token)
    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    app.register_error_handler(TfcountError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(AbandonedError, lambda error: ({"error": "The model is restarting. Try again."}, 503))
    app.register_blueprint(photograph_routes.blueprint(survey, worker))

    def try_again(*jobs: str) -> None:
        for job in jobs:
            worker.problems.pop(job, None)
        survey.announce()

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/state")
    def state() -> Any:
        chosen = flask.request.args.get("chosen", "")
        with survey.lock:
            if flask.request.args.get("revision") == str(survey.revision):
                return "", 204
            if "revision" not in flask.request.args:  # A tab that only polls is not the one in use.
                worker.teacher.in_view = chosen
                survey.lock.notify_all()
            return page_state.of(survey, worker, chosen)

    @app.put("/question")
    def ask() -> Any:
        question = _as_asked_before(_question(), survey, worker)
        with survey.lock:
            survey.change(question=question)
            try_again("question", "counting")
        return {}

    @app.put("/name")
    def name() -> Any:
        parts = worker.models.call(QUESTIONS, "read", [question := _question()])
        if parts["error"][0] or ", " in parts["subject"][0]:
            raise BadRequest('Name one kind of thing, such as "seeds".')
        with survey.lock:
            _name(survey, question, parts["subject"][0])
        return {}

    @app.post("/files")
    def sort_files() -> Any:
        sorted_out = listing.sort_out(body(list[str]))
        return {"photographs": sorted_out.photographs, "left_out": sorted_out.summary()}

    @app.post("/photographs")
    def add() -> Any:
        return {"id": survey.add(flask.request.args.get("name") or "photograph", flask.request.get_data()).id}

    @app.delete("/photographs")
    def start_over() -> Any:
        with survey.lock:
            if survey.settings.is_learning:
                raise Conflict("Wait until learning has ended, or cancel it.")
            survey.start_over()
            try_again(*worker.problems)
        return {}

    @app.delete("/sketch")
    def stop_sharing() -> Any:
        with survey.lock:
            shared = {text: own for text, own in survey.settings.examples.items() if text != survey.settings.question}
            survey.change(examples=shared, zone=())
            try_again("question")
        return {}

    @app.delete("/notices")
    def dismiss() -> Any:
        with survey.lock:
            survey.notices.clear()
            survey.change(model=worker.learnings.in_use.folder if worker.learnings.in_use else "")
        return {}

    @app.put("/captions")
    def caption() -> Any:
        with survey.lock:
            worker.to_caption = list(dict.fromkeys(body(list[str]) + worker.to_caption))
            try_again("captioning")
        return {}

    @app.put("/model")
    def choose_model() -> Any:
        with survey.lock:
            survey.change(model=body(_Choice).folder)
            try_again("question", "counting")
        return {}

    @app.post("/learning")
    def learn() -> Any:
        with survey.lock:
            if not any(downloads.labelled(survey.by_name())):
                raise BadRequest("Check a few photographs first.")
            survey.change(is_learning=True)
            try_again("learning")
        return {}

    @app.delete("/learning")
    def cancel() -> Any:
        worker.cancel_learning()
        return {}

    @app.get(f"/downloads/<any({', '.join(map(repr, downloads.WRITERS))}):name>")
    def download(name: str) -> flask.Response:
        with survey.lock:
            photographs, question = survey.by_name(), survey.settings.question
        work = tempfile.TemporaryDirectory(prefix="tfcount-")
        downloads.WRITERS[name](path := Path(work.name, name), survey, photographs, question)
        if not path.exists():
            work.cleanup()
            raise NotFound("There is nothing to download yet.")
        response = flask.send_file(path, as_attachment=True, conditional=False)
        response.direct_passthrough = False  # Or nothing would be called when it closes.
        response.call_on_close(work.cleanup)
        return response

    return app


def _question() -> str:
    if len(question := body(_Asking).question.strip()) > MAX_QUESTION_LENGTH:
        raise BadRequest(TOO_LONG)
    return question


def _as_asked_before(question: str, survey: Survey, worker: Worker) -> str:
    """Another wording of a question would hide its corrections."""
    with survey.lock:
        counts = (pair for photograph in survey.photographs.values() for pair in photograph.counts.items())
        earlier = list({text: None for text, own in counts if own.is_checked or own.live_edits or own.sketch.examples})
    if not (question and earlier) or question in earlier:
        return question
    parts = worker.models.call(QUESTIONS, "read", [question, *earlier])
    meaning, *others = zip(parts["reading"], parts["ignored"], strict=True)
    return earlier[others.index(meaning)] if meaning[0] and meaning in others else question


def _name(survey: Survey, question: str, subject: str) -> None:
    """Moves all that was counted from examples alone under a question."""

    def moved(by_question: dict[str, Any]) -> dict[str, Any]:
        others = {text: own for text, own in by_question.items() if text}
        return others | ({question: by_question[""]} if "" in by_question else {})

    named = [own for own in survey.by_name() if "" in own.counts or "" in own.examples]
    if any(count.is_checked or count.live_edits for own in named if (count := own.counts.get(question))):
        raise Conflict(f'You have also corrected counts of "{question}", which this would replace. Use another name.')
    for own in named:
        counts = {text: count if text else count.named(subject, question) for text, count in own.counts.items()}
        survey.put(replace(own, counts=moved(counts), examples=moved(own.examples)))
    survey.change(question=question, examples=moved(survey.settings.examples))
