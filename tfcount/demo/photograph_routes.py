"""The page's requests about one photograph: its corrections, its examples and its zone."""

from typing import Annotated, Any, TypeVar

import flask
import msgspec
from msgspec.structs import replace
from werkzeug.exceptions import BadRequest, Conflict, NotFound

from tfcount.demo import corrections, downloads
from tfcount.demo.corrections import Count, Edit, Mark, Sketch
from tfcount.demo.survey import PICTURE_SIDES, Survey, SurveyPhotograph
from tfcount.demo.worker import Worker
from tfcount.formats.guides import Guides

_Number = Annotated[float, msgspec.Meta(ge=-(10**9), le=10**9)]
_Box = tuple[_Number, _Number, _Number, _Number]
_Body = TypeVar("_Body")
_LEAST_SIDE = 2  # In pixels. Smaller boxes would be taken for shares of the photograph.


class _About(msgspec.Struct, forbid_unknown_fields=True):
    question: str


class _Correction(_About):
    """It adds a `box` or a `point`, or `removes` the mark with that box. With none of these, it is a reset."""

    box: _Box | None = None
    point: tuple[_Number, _Number] | None = None
    removes: _Box | None = None
    label: str = ""
    teaches: bool = False


class _Revision(_About):
    is_undone: bool = False
    is_alone: bool = False


class _Verdict(_About):
    """`stamp` is that of the marks that the person saw, or "" to take it back."""

    stamp: str


class _Drawing(_About):
    """Examples are added and dropped one by one, so that two tabs lose none. A `zone` is in 0-1."""

    add: list[_Box] = []
    drop: list[_Box] = []
    zone: list[tuple[_Number, _Number]] | None = None


def body(kind: type[_Body]) -> _Body:
    try:
        return msgspec.json.decode(flask.request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadRequest(f"The request cannot be read ({error}).") from error


def blueprint(survey: Survey, worker: Worker) -> flask.Blueprint:
    routes = flask.Blueprint("photograph", __name__, url_prefix="/photographs/<id>")

    def find(id: str) -> SurveyPhotograph:
        if id not in survey.photographs:
            raise NotFound("This photograph has been removed.")
        return survey.photographs[id]

    def count_of(id: str, about: _About) -> Count:
        if not (count := downloads.answered(find(id), about.question)):
            raise Conflict("This photograph has not been counted for that question.")
        return count

    @routes.delete("")
    def remove(id: str) -> Any:
        with survey.lock:
            if survey.settings.is_learning:
                raise Conflict("Wait until learning has ended, or cancel it.")
            survey.remove(find(id))
        return {}

    @routes.get(f"/<any({', '.join(PICTURE_SIDES)}):kind>")
    def picture(id: str, kind: str) -> flask.Response:
        file = survey.file(find(id), kind).resolve()
        response = flask.send_from_directory(file.parent, file.name, max_age=3600)
        response.cache_control.public, response.cache_control.private = False, True
        return response

    @routes.put("/edits/<edit_id>")
    def correct(id: str, edit_id: str) -> Any:
        change = body(_Correction)
        with survey.lock:
            edit = _edit(edit_id, change, count := count_of(id, change), find(id).size)
            if edit.adds and not count.is_in_zone(edit.adds.box):
                raise BadRequest("That is outside the zone.")
            can_teach = worker.learnings.start.takes_examples and not survey.settings.is_learning
            edit = replace(edit, is_pending=change.teaches and can_teach and bool(edit.adds or edit.removes))
            survey.put_count(find(id), change.question, count.with_edit(edit))
        return {}

    @routes.patch("/edits/<edit_id>")
    def revise(id: str, edit_id: str) -> Any:
        change = body(_Revision)
        with survey.lock:
            count = find(id).counts.get(change.question, Count("", {}))
            if not (edit := next((own for own in count.edits if own.id == edit_id), None)):
                raise NotFound("That correction is no longer there.")
            edit = edit.alone if change.is_alone else replace(edit, is_undone=change.is_undone)
            survey.put_count(find(id), change.question, count.with_edit(edit))
        return {}

    @routes.put("/verdict")
    def confirm(id: str) -> Any:
        verdict = body(_Verdict)
        with survey.lock:
            count = count_of(id, verdict)
            if verdict.stamp not in ("", count.stamp):
                raise Conflict("The marks have just changed. Look at them once more.")
            edits = tuple(edit.alone if edit.is_pending else edit for edit in count.edits)
            survey.put_count(find(id), verdict.question, replace(count, edits=edits, confirmed=verdict.stamp))
        return {}

    @routes.patch("/sketch")
    def draw(id: str) -> Any:
        drawing = body(_Drawing)
        if drawing.add and not worker.learnings.start.takes_examples:
            raise BadRequest("This model takes no examples.")
        with survey.lock:
            if drawing.add and (count := downloads.answered(find(id), drawing.question)) and len(count.kinds) > 1:
                raise BadRequest("Examples are of one kind of thing, and this question lists several.")
            survey.put(_drawn_on(find(id), drawing))
            worker.problems.pop("question", None)
        return {}

    @routes.post("/sketch/shared")
    def share(id: str) -> Any:
        question = body(_About).question
        with survey.lock:
            photograph, settings = find(id), survey.settings
            own = {question: Sketch(boxes, id)} if (boxes := photograph.examples.get(question)) else {}
            survey.change(examples=settings.examples | own, zone=photograph.zone or settings.zone)
        return {}

    return routes


def _edit(id: str, change: _Correction, count: Count, size: tuple[int, int]) -> Edit:
    label = change.label if change.label in count.kinds else count.kinds[0]
    if change.removes:
        if not (mark := next((own for own in count.marks if own.box == change.removes), None)):
            raise Conflict("That mark has just changed. Look at it once more.")
        return Edit(id, removes=replace(mark, is_removed=False))
    if change.box:
        return Edit(id, adds=Mark(_usable(change.box, size), label))
    return Edit(id, adds=count.mark_at(*change.point, label, size) if change.point else None)


def _usable(box: _Box, size: tuple[int, int]) -> _Box:
    x0, y0, x1, y1 = inside = corrections.clipped(box, size)
    if min(x1 - x0, y1 - y0) < _LEAST_SIDE:
        raise BadRequest(f"A box must be at least {_LEAST_SIDE} pixels wide and high.")
    return inside


def _drawn_on(photograph: SurveyPhotograph, drawing: _Drawing) -> SurveyPhotograph:
    """Its count is made anew, so it is no longer checked."""
    question, size, counts = drawing.question, photograph.size, dict(photograph.counts)
    dropped = {corrections.clipped(box, size) for box in drawing.drop}
    boxes = dict.fromkeys([*photograph.examples.get(question, ()), *(_usable(box, size) for box in drawing.add)])
    zone = photograph.zone if drawing.zone is None else [[min(max(v, 0), 1) for v in own] for own in drawing.zone]
    guides = Guides.of([box for box in boxes if box not in dropped], zone=zone)
    if count := counts.get(question):
        is_asked = question or guides.examples or count.live_edits
        counts[question] = replace(count, confirmed="") if is_asked else Count("", {"error": ""}, edits=count.edits)
    return replace(
        photograph, counts=counts, zone=guides.zone, examples=photograph.examples | {question: guides.examples}
    )
