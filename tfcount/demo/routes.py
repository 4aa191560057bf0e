"""The page's requests. Nothing but this machine's browser, on the page itself, may make them."""

import collections
import tempfile
import urllib.parse
from pathlib import Path
from typing import Annotated, Any, TypeVar

import flask
import msgspec
from werkzeug.exceptions import BadRequest, Conflict, Forbidden, HTTPException, NotFound

from tfcount.demo import downloads
from tfcount.demo.survey import PICTURE_SIDES, Count, Mark, Photograph, Survey
from tfcount.demo.worker import Worker
from tfcount.errors import TfcountError
from tfcount.text import whole_question
from tfcount.text.limits import MAX_QUESTION_LENGTH, TOO_LONG

MAX_FILE_BYTES = 500 * 10**6
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_Pixel = Annotated[float, msgspec.Meta(ge=0, le=10**9)]
_Body = TypeVar("_Body")


class _Asking(msgspec.Struct):
    question: str


class _Correction(msgspec.Struct):
    """It adds a `box` or a `point`, removes or restores the mark `toggle`, or only confirms.

    Without `is_checked`, it takes back all corrections.
    """

    question: str
    model: str
    box: tuple[_Pixel, _Pixel, _Pixel, _Pixel] | None = None
    point: tuple[_Pixel, _Pixel] | None = None
    label: str = ""
    toggle: Annotated[int, msgspec.Meta(ge=0)] | None = None
    is_checked: bool = True


def make_app(survey: Survey, worker: Worker) -> flask.Flask:
    app = flask.Flask(__name__)
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=MAX_FILE_BYTES)
    app.before_request(_refuse_other_sites)
    app.after_request(_with_headers)
    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    app.register_error_handler(TfcountError, lambda error: ({"error": str(error)}, 400))

    def find(id: str) -> Photograph:
        if id not in survey.photographs:
            raise NotFound("This photograph has been removed.")
        return survey.photographs[id]

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/state")
    def state() -> Any:
        with survey.lock:
            if flask.request.args.get("revision") == str(survey.revision):
                return "", 204
            return _state(survey, worker, flask.request.args.get("chosen", ""))

    @app.put("/question")
    def ask() -> Any:
        if len(question := _body(_Asking).question.strip()) > MAX_QUESTION_LENGTH:
            raise BadRequest(TOO_LONG)
        question = _as_asked_before(question, list(_checked_questions(survey)))
        with survey.lock:
            survey.question = question
            for failed in ("question", "counting"):
                worker.problems.pop(failed, None)
            survey.save()
        return {}

    @app.post("/photographs")
    def add() -> Any:
        return {"id": survey.add(flask.request.args.get("name") or "photograph", flask.request.get_data()).id}

    @app.delete("/photographs")
    def start_over() -> Any:
        with survey.lock:
            if worker.is_learning:
                raise Conflict("Wait until learning has ended.")
            for photograph in survey.by_name():
                survey.remove(photograph)
            survey.question, survey.learning = "", None
            worker.problems.clear()
            survey.save()
        return {}

    @app.delete("/photographs/<id>")
    def remove(id: str) -> Any:
        with survey.lock:
            survey.remove(find(id))
        return {}

    @app.get(f"/photographs/<id>/<any({', '.join(PICTURE_SIDES)}):kind>")
    def picture(id: str, kind: str) -> flask.Response:
        file = survey.file(find(id), kind).resolve()
        return flask.send_from_directory(file.parent, file.name, max_age=3600)

    @app.post("/photographs/<id>/corrections")
    def correct(id: str) -> Any:
        change = _body(_Correction)
        with survey.lock:
            count = _corrected(photograph := find(id), change)
            survey.put_count(photograph, change.question, count)
        return {"last": len(count.marks) - 1}

    @app.post("/photographs/<id>/caption")
    def caption(id: str) -> Any:
        with survey.lock:
            worker.to_caption = find(id).id
            worker.problems.pop("captioning", None)
            survey.announce()
        return {}

    @app.post("/learning")
    def learn() -> Any:
        with survey.lock:
            if not _checked(survey):
                raise BadRequest("Check a few photographs first.")
            worker.is_learning = True
            worker.problems.pop("learning", None)
            survey.announce()
        return {}

    @app.get(f"/downloads/<any({downloads.SPREADSHEET!r}, {downloads.DRAWINGS!r}, {downloads.LABELS!r}):name>")
    def download(name: str) -> flask.Response:
        with survey.lock:
            photographs, question = survey.by_name(), survey.question
        if not photographs or (name == downloads.LABELS and not _checked(survey)):
            raise NotFound("There is nothing to download yet.")
        work = tempfile.TemporaryDirectory(prefix="tfcount-")
        path = Path(work.name, name)
        if name == downloads.SPREADSHEET:
            downloads.write_spreadsheet(path, photographs, question)
        elif name == downloads.DRAWINGS:
            downloads.write_drawings(path, survey, photographs, question)
        else:
            downloads.write_labels(path, photographs, lambda photograph: photograph.name)
        response = flask.send_file(path, as_attachment=True, conditional=False)
        response.direct_passthrough = False  # Or nothing would be called when it closes.
        response.call_on_close(work.cleanup)
        return response

    return app


def _refuse_other_sites() -> None:
    request = flask.request
    origin = urllib.parse.urlsplit(request.origin).netloc if request.origin else request.host
    is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    if (origin != request.host or is_foreign) and request.path != "/":
        raise Forbidden("Only the page itself may ask for this.")


def _with_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


def _body(kind: type[_Body]) -> _Body:
    try:
        return msgspec.json.decode(flask.request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadRequest(f"The request cannot be read ({error}).") from error


def _corrected(photograph: Photograph, change: _Correction) -> Count:
    count = photograph.counts.get(change.question)
    is_current = count and "error" not in count.row and count.model == change.model
    if not count or not is_current or change.toggle not in (None, *range(len(count.marks))):
        raise Conflict("This photograph has just been counted again. Look at it once more.")
    marks, label = list(count.marks), change.label or count.row["subject"]
    if change.toggle is not None:
        marks[change.toggle] = msgspec.structs.replace(mark := marks[change.toggle], is_removed=not mark.is_removed)
    elif change.box and change.box[0] + 1 <= change.box[2] and change.box[1] + 1 <= change.box[3]:
        marks.append(Mark(change.box, label))
    elif change.point:
        marks.append(count.mark_at(*change.point, label, photograph.size))
    elif change.box:
        raise BadRequest("A box must be at least a pixel wide and high.")
    if not change.is_checked:
        marks = [msgspec.structs.replace(mark, is_removed=False) for mark in marks if mark.score is not None]
    return msgspec.structs.replace(count, marks=marks, is_checked=change.is_checked)


def _checked(survey: Survey) -> int:
    with survey.lock:
        return sum(any(count.is_checked for count in one.counts.values()) for one in survey.photographs.values())


def _checked_questions(survey: Survey) -> dict[str, int]:
    with survey.lock:
        counts = (pair for photograph in survey.photographs.values() for pair in photograph.counts.items())
        return collections.Counter(question for question, count in counts if count.is_checked)


def _as_asked_before(question: str, earlier: list[str]) -> str:
    """Another wording of a question would hide its corrections."""
    if not earlier or question in earlier:
        return question
    parts = whole_question.parse_all([question, *earlier])
    meaning, *others = zip(parts["reading"], parts["ignored"], strict=True)
    return earlier[others.index(meaning)] if meaning[0] and meaning in others else question


def _state(survey: Survey, worker: Worker, chosen: str) -> dict[str, Any]:
    def entry(photograph: Photograph) -> dict[str, Any]:
        values = {name: getattr(photograph, name) for name in ("id", "name", "size", "error")}
        values |= {"is_readable": not photograph.error, "is_waiting": worker.is_waiting(photograph)}
        if count := photograph.counts.get(survey.question):
            values |= count.row | {"model": count.model, "is_checked": count.is_checked}
            values |= {} if "error" in count.row else {"number": count.number}
        if photograph.id == chosen:
            values |= {"marks": msgspec.to_builtins(count.marks if count else []), "caption": photograph.caption}
        return values

    entries = sorted(map(entry, survey.by_name()), key=lambda own: ("number" not in own, own.get("confidence", 1)))
    learning = worker.learning
    return {
        "revision": survey.revision,
        "question": survey.question,
        "photographs": sorted(entries, key=lambda own: not own["error"]),
        "checked": _checked(survey),
        "checked_questions": _checked_questions(survey),
        "doing": worker.doing,
        "part": worker.part,
        "problems": dict(worker.problems),
        "can_learn": worker.can_learn,
        "is_learning": worker.is_learning,
        "learning": learning and {**msgspec.to_builtins(learning), "model": worker.model},
    }
