"""The scores of `tfcount evaluate`, for people to read."""

from collections.abc import Iterator
from typing import Any

from tfcount.counting.evaluation.count_scores import times_trained
from tfcount.wording import quantity

_CAPTION_COLUMNS = {
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr-D",
}
_CHAIR = (
    "  CHAIRs {chair_s:.1f}%, CHAIRi {chair_i:.1f}%, captions with a wrong number {wrong_numbers:.1f}% "
    "(images with boxes: {images_with_boxes})"
)
_DIFFERENCES = {"accuracy": ("Accuracy", 1), "absolute_error": ("Mean absolute error", 2), "cider": ("CIDEr-D", 3)}


def as_text(scores: dict[str, Any]) -> str:
    lines = [_captioning(scores) if "cider" in scores else _counting(scores)]
    for key, test in (scores.get("difference") or {}).items():
        if key in _DIFFERENCES:
            (name, digits), first = _DIFFERENCES[key], scores["difference"]["against"]
            within = (
                " (95% interval {:+.{d}f} to {:+.{d}f})".format(*test["interval"], d=digits) if test["interval"] else ""
            )
            lines.append(f"  {name}: {test['mean']:+.{digits}f} on {first}{within}, paired p = {test['p']:.2g}")
    return "\n".join(lines)


def _title(scores: dict[str, Any]) -> str:
    return f"{scores.get('model') or scores['predictions']} on {scores.get('data') or scores['references']}"


def _captioning(scores: dict[str, Any]) -> str:
    values = ("-" if scores[key] is None else f"{scores[key]:.3f}" for key in _CAPTION_COLUMNS)
    rows = ("".join(f"{cell:>9}" for cell in cells) for cells in (_CAPTION_COLUMNS.values(), values))
    title = f"{_title(scores)}: {quantity(scores['images'], 'image')}, {scores['mean_words']:.1f} words per caption"
    return "\n".join([title, *rows, *([_CHAIR.format(**scores)] if "chair_s" in scores else [])])


def _counting(scores: dict[str, Any]) -> str:
    groups = {"all": scores}
    groups |= {name: group for name, group in scores.items() if name in ("plain", "qualified")}
    groups |= {f"with {name}": group for name, group in scores.get("by_qualifier", {}).items()}
    groups |= {f"true count {count}": group for count, group in scores["by_count"].items()}
    for group in (scores.get("by_subject_frequency") or {}).values():
        groups[f"subject {times_trained(group)}"] = group
    lines = [_title(scores), f"  {'':<24}{'questions':>9}{'accuracy':>10}{'RMSE':>7}"]
    for name, group in groups.items():
        if group["questions"]:
            lines.append(f"  {name:<24}{group['questions']:>9}{group['accuracy']:>9.1f}% {group['rmse']:>6.2f}")
    return "\n".join([*lines, *(f"  {note}" for note in _notes(scores))])


def _notes(scores: dict[str, Any]) -> Iterator[str]:
    accuracy, rmse, vqa = (scores["intervals"][key] for key in ("accuracy", "rmse", "vqa_accuracy"))
    if accuracy:
        yield "95% intervals: accuracy {:.1f}-{:.1f}%, RMSE {:.2f}-{:.2f}".format(*accuracy, *rmse)
    if scores["relative_error"] is not None:
        yield "Mean absolute error {absolute_error:.2f}, mean relative error {relative_error:.1f}%".format(**scores)
    if calibration := scores.get("calibration"):
        pairs = ("{confidence:.0f}% / {accuracy:.0f}%".format(**fifth) for fifth in calibration["fifths"])
        yield f"Confidence / accuracy, by fifths: {', '.join(pairs)}"
        yield "The range holds the true count for {coverage:.1f}%, at a median width of {median_width:g}".format(
            **calibration
        )
    if scores["unanswered"]:
        what = "Questions that name nothing to count" if "model" in scores else "Answers that are no count"
        yield f"{what}, scored as wrong: {scores['unanswered']}"
    if scores["vqa_accuracy"] is not None:
        within = " ({:.1f}-{:.1f}%)".format(*vqa) if vqa else ""
        figure = f"{scores['vqa_accuracy']:.2f}%{within}"
        yield f"VQA accuracy, on the {quantity(scores['vqa_questions'], 'question')} with ten answers: {figure}"
    if scores.get("box_f1") is not None:
        yield (
            f"Boxes at IoU 0.5, for classes that are present: F1 {scores['box_f1']:.3f}, "
            f"precision {scores['box_precision']:.3f}, recall {scores['box_recall']:.3f}"
        )
    if categories := scores.get("grounding_by_category"):
        over = quantity(len(categories), "category", "categories")
        yield f"Grounding quality, over {over}: {scores['grounding_quality']:.3f}"
    elif categories is not None:
        yield "Grounding quality: none, since it counted nothing"
    if (test := scores.get("grounding_test")) and test["p"] is not None:
        yield "  {mean_difference:+.3f} on {against}, over the {pairs} that both have: p = {p:.2g}".format(**test)
    for key, answers in (("gap_below_5", "below 5"), ("gap_from_5", "of 5 or more")):
        if shares := (scores.get("ordinality") or {}).get(key):
            yield f"The second choice is next to the first for {shares[0]:.0%} of answers {answers}"
