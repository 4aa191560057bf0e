"""Score models on records: accuracy and RMSE, and box F1 where the records have boxes.

Usage: tfcount evaluate [--model=M...] --data=DIR [--json]

Example:
  tfcount evaluate --model=counter --model=runs/mine/model --data=records/dev
"""

import json
import sys
from typing import Any

from absl import flags

from tfcount.cli import command, quiet

FLAGS = flags.FlagValues()
flags.DEFINE_multi_string(
    "model", ["counter"], 'A model folder, or "counter", the default. Repeat the flag for more.', flag_values=FLAGS
)
flags.DEFINE_string("data", None, "The record folder to score on.", flag_values=FLAGS)
flags.DEFINE_bool("json", False, "Print one JSON object per model.", flag_values=FLAGS)
command.define_backbone_dir(FLAGS)


def main(arguments: command.Arguments) -> int:
    if arguments.positional:
        raise command.UsageError(f"unexpected {arguments.positional[0]!r}. Repeat --model for each model.")
    quiet.import_tensorflow()
    from tfcount.evaluation import counting

    for scores in counting.evaluate(FLAGS.model, command.path(FLAGS.data), command.optional_path(FLAGS.backbone_dir)):
        print(json.dumps(scores) if FLAGS.json else _as_text(scores), flush=True)
    return 0


def _as_text(scores: dict[str, Any]) -> str:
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


COMMAND = command.Command("evaluate", __doc__, FLAGS, main, required=("data",))

if __name__ == "__main__":
    sys.exit(COMMAND.run(sys.argv[1:]))
