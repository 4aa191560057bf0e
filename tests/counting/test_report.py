"""The page and its plots, on made-up scores. tests/cli/test_counting_paper.py makes one from real models."""

import numpy as np

from tests.support.report_page import Page
from tfcount import configuration
from tfcount.counting.evaluation import count_scores
from tfcount.counting.evaluation.evaluator import Answered, Evaluation
from tfcount.counting.evaluation.report import gallery, page, series
from tfcount.counting.stages import Answer
from tfcount.formats.examples import Question

MARKUP = "_$\\x$ <b>犬"


def evaluation(name, said=1, subjects=None, **config):
    questions = [Question(f"{true}.jpg", f"<script>{true}</script> dogs", true) for true in range(4)]
    answer = Answer("dog", "", said, np.array([[0.1, 0.1, 0.5, 0.5]]), np.ones(1), False, {})
    outcomes = [count_scores.Outcome(question.count, said, image=question.image) for question in questions]
    scores = {"model": name, "data": MARKUP, **count_scores.score(outcomes), "grounding_quality": 0.5}
    scores["by_subject_frequency"] = count_scores.by_subject_frequency(outcomes, [0, 1, 1, 5])
    scores["grounding_by_category"] = {"dog": 0.1 * said, "cat": 0.3 * said}
    scores["ordinality"] = count_scores.ordinality(np.eye(8))
    config = configuration.load("howmany_irlc", {"entropy_weight": 0.0, "interaction_weight": 0.0, **config})
    return Evaluation(config, subjects, {"dog": 5}, [Answered(q, answer, (40, 30)) for q in questions], scores)


def test_text_stays_text_and_the_page_needs_no_other_file(tmp_path):
    page.write(tmp_path / "r.html", [evaluation(MARKUP), evaluation("other\x01", 2, entropy_weight=0.5)], None)
    written = Page(tmp_path / "r.html")
    assert not {"script", "b", "link"} & written.tags and all(link.startswith("data:") for link in written.links)
    assert MARKUP in written.text and written.text.index("<script>3</script>") < written.text.index(
        "<script>1</script>"
    )
    overview, by_count, by_subject, grounding, sweep, *ordinality = written.plots()
    assert all(MARKUP in plot for plot in (overview, by_count, by_subject, grounding))
    assert sweep.count("25.0") >= 2 and "0.5" in sweep and len(ordinality) == 2


def test_the_gallery_has_each_head_before_a_second_of_any():
    names = ("lstm", "softcount", "softcount", "updown", "updown", "irlc")
    runs = [evaluation(f"{name}{index}", head=name, units=index + 1) for index, name in enumerate(names)]
    worst = gallery.worst_errors(series.by_seed(runs), None)[0]
    assert [panel.model for panel in worst.panels] == ["softcount1", "softcount2", "updown3", "irlc5"]


def test_seeds_are_taken_together_but_other_training_data_is_not():
    runs = [evaluation("runs/a/model", 1), evaluation("runs/b/model", 3, seed=1), evaluation("runs/c", 1, {}, seed=2)]
    found = series.by_seed(runs)
    assert [own.label for own in found] == ["a (2 seeds)", "c"]
    assert found[0].grounding() == {"cat": (0.3 + 0.3 * 3) / 2, "dog": (0.1 + 0.1 * 3) / 2}
    assert series.penalty_sweep(found) == {}


def test_a_plot_needs_something_to_compare_and_the_paper_its_own_data(tmp_path):
    alone = evaluation("a")
    alone.scores.update(count_scores.score([count_scores.Outcome(2, 2, image="a.jpg")]), ordinality=None)
    alone.scores["by_subject_frequency"] = count_scores.by_subject_frequency([count_scores.Outcome(2, 2)], [0])
    page.write(tmp_path / "own.html", [alone], None)
    page.write(tmp_path / "paper.html", [evaluation("a")], None, is_howmany_qa=True)
    own, papers = Page(tmp_path / "own.html"), Page(tmp_path / "paper.html")
    assert (own.plots(), "paper" in own.text, "the paper's Figure 5" in papers.text) == ([], False, True)
