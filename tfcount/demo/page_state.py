"""What the page is told of the survey and of the work in hand. Hold the survey's lock."""

import collections
from typing import Any

import msgspec

from tfcount.demo import downloads
from tfcount.demo.corrections import Sketch
from tfcount.demo.survey import Survey, SurveyPhotograph
from tfcount.demo.worker import Worker
from tfcount.drawing.numbered_boxes import DOUBTFUL

_OF_START = ("can_learn", "takes_examples")


def of(survey: Survey, worker: Worker, chosen: str) -> dict[str, Any]:
    """Only the `chosen` photograph has its marks. The least sure come first, after any that cannot be read."""
    settings, learnings, photographs = survey.settings, worker.learnings, survey.by_name()
    model_id, question = learnings.model_id, settings.question
    entries = [
        _entry(own, question)
        | {"is_waiting": worker.is_waiting(own, model_id)}
        | (_details(own, survey) if own.id == chosen else {})
        for own in photographs
    ]
    entries.sort(key=lambda own: (not own["error"], "number" not in own, own.get("confidence", 1)))
    shared, notices = settings.examples.get(question), list(survey.notices)
    if (wanted := learnings.chosen) and (fault := learnings.fault(wanted)):
        notices.append(f"{learnings.start.name} counts in place of the lesson in {learnings.path(wanted)}: {fault}")
    return {
        "revision": survey.revision,
        "question": question,
        "photographs": entries,
        "totals": downloads.totals(photographs, question),
        "checked_questions": checked_questions(survey),
        "lessons_from": len({photograph.id for photograph, _, _ in downloads.labelled(photographs)}),
        "shared": {"examples_in": shared and shared.source, "has_zone": bool(settings.zone)},
        "doing": worker.doing,
        "part": worker.part,
        "problems": worker.problems | ({"teaching": worker.teacher.problem} if worker.teacher.problem else {}),
        "notices": notices,
        "doubtful_below": DOUBTFUL,
        **{name: getattr(learnings.start, name) for name in _OF_START},
        "is_learning": settings.is_learning,
        "learning": msgspec.to_builtins(learnings.own[-1]) if learnings.own else None,
        "model": learnings.in_use.folder if learnings.in_use else "",
        "model_path": learnings.model,
        "models": [["", learnings.start.name]]
        + [
            [own.folder, f"Lesson {own.folder}: {', '.join(one.subject for one in own.subjects if one.is_kept)}"]
            for own in learnings.own
            if own.folder and not learnings.fault(own)
        ],
    }


def checked_questions(survey: Survey) -> dict[str, int]:
    counts = (pair for photograph in survey.photographs.values() for pair in photograph.counts.items())
    return collections.Counter(question for question, count in counts if count.is_checked)


def _entry(photograph: SurveyPhotograph, question: str) -> dict[str, Any]:
    values = {name: getattr(photograph, name) for name in ("id", "name", "size", "error")}
    values |= {"is_readable": not photograph.error, "described": (photograph.caption or {}).get("caption")}
    values["is_caption_unsure"] = (photograph.caption or {}).get("unsure")
    if count := photograph.counts.get(question):
        values |= count.row | {"model": count.model, "is_checked": count.is_checked}
        values |= {} if "error" in count.row else {"number": count.number, "is_corrected": bool(count.live_edits)}
    return values


def _details(photograph: SurveyPhotograph, survey: Survey) -> dict[str, Any]:
    question = survey.settings.question
    count, sketch = downloads.answered(photograph, question), survey.sketch(photograph, question)
    sketch = count.sketch if count and count.confirmed else sketch
    values: dict[str, Any] = {"caption": photograph.caption, "marks": []}
    values |= {"examples": sketch.own.examples, "zone": sketch.zone}
    examples, settings = photograph.examples.get(question, ()), survey.settings
    is_shared = not examples or settings.examples.get(question) == Sketch(examples, photograph.id)
    values |= {"own_examples": examples, "own_zone": photograph.zone}
    values |= {"is_shared": is_shared and photograph.zone in ((), settings.zone)}
    if count:
        edits = [
            {"id": own.id, "is_pending": own.is_pending, "also_removes": len(own.also_removes)}
            | {"also_adds": [mark.box for mark in own.also_adds]}
            for own in count.live_edits
        ]
        values |= {"marks": count.marks, "stamp": count.stamp, "by_kind": list(count.by_kind().items()), "edits": edits}
    return dict(msgspec.to_builtins(values))
