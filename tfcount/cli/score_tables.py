"""The scores of `tfcount evaluate`, for people to read."""

from typing import Any

_CAPTION_COLUMNS = {
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr-D",
}


def as_text(scores: dict[str, Any]) -> str:
    return _captioning(scores) if "cider" in scores else _counting(scores)


def _captioning(scores: dict[str, Any]) -> str:
    what, against = (scores.get("model") or scores["predictions"]), (scores.get("data") or scores["references"])
    values = ("-" if scores[key] is None else f"{scores[key]:.3f}" for key in _CAPTION_COLUMNS)
    rows = ("".join(f"{cell:>9}" for cell in cells) for cells in (_CAPTION_COLUMNS.values(), values))
    title = f"{what} on {against}: {scores['images']} images, {scores['mean_words']:.1f} words per caption"
    return "\n".join([title, *rows])


def _counting(scores: dict[str, Any]) -> str:
    groups = {"all": scores, "plain": scores["plain"], "qualified": scores["qualified"]}
    groups |= {f"true count {count}": group for count, group in scores["by_count"].items()}
    lines = [f"{scores['model']} on {scores['data']}", f"  {'':<18}{'questions':>9}{'accuracy':>10}{'RMSE':>7}"]
    for name, group in groups.items():
        if group["questions"]:
            lines.append(f"  {name:<18}{group['questions']:>9}{group['accuracy']:>9.1f}%{group['rmse']:>7.2f}")
    if scores["unanswered"]:
        lines.append(f"  Questions that name nothing to count, scored as wrong: {scores['unanswered']}")
    if scores["vqa_accuracy"] is not None:
        lines.append(f"  VQA accuracy, on the questions with ten answers: {scores['vqa_accuracy']:.1f}%")
    if scores["box_f1"] is not None:
        lines.append(
            f"  Boxes at IoU 0.5, for classes that are present: F1 {scores['box_f1']:.3f}, "
            f"precision {scores['box_precision']:.3f}, recall {scores['box_recall']:.3f}"
        )
    return "\n".join(lines)
