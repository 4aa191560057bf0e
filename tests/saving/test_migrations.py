import json

import pytest

from tests.conftest import ROOT
from tfcount.saving import migrations

LEARNED = json.loads((ROOT / "tests/compatibility/5fe8656/models/learned/model.json").read_text("utf-8"))
ASKED = {"subject": "car", "is_kept": True, "question": "How many cars are red?"}


@pytest.mark.parametrize(
    ("key", "reports", "question"),
    [
        ("car|red||", [ASKED], "How many cars are red?"),
        ("car|red||", [], ""),  # "car" would answer for cars of any colour.
        ("car|red||", [ASKED, ASKED], ""),
        ("car|||", [{"subject": "car", "is_kept": True}], "car"),  # The first reports had no question.
        ("car||on road|", [], "car on road"),
    ],
)
def test_an_old_lesson_gets_a_question_that_asks_no_more_than_its_key(key, reports, question):
    stored = LEARNED | {"lessons": [LEARNED["lessons"][0] | {"key": key, "subject": "car"}]}
    (lesson,) = migrations.model(stored, reports)["lessons"]
    assert (lesson["question"], lesson["key"]) == (question, key)


@pytest.mark.parametrize(("weights", "name"), [("11e983c0268506a140c8d8e20e62e835", "counter"), ("0" * 32, "")])
def test_an_old_run_began_with_a_shipped_model_only_if_it_had_those_weights(weights, name):
    stored = {"format_version": 1, "config": LEARNED["config"], "data": {"--init_from": weights}}
    assert migrations.run(stored)["shipped_start"] == name


@pytest.mark.parametrize(("version", "lacking"), [(6, {"matcher"}), (7, set())])
def test_a_counter_from_format_6_or_7_gains_what_leaves_it_the_same(version, lacking):
    today = migrations.model(LEARNED)
    assert (today["format_version"], today["matcher"], today["config"]["least_zero"]) == (8, None, 0)
    stored = {key: own for key, own in today.items() if key not in lacking} | {"format_version": version}
    stored["config"] = {key: own for key, own in today["config"].items() if key != "least_zero"}
    assert migrations.model(stored) == today


def test_a_run_from_format_2_keeps_its_zeros():
    stored = {"format_version": 2, "config": {"kind": "lessons"}, "data": {}, "later_keys": {}}
    upgraded = migrations.run(stored)
    assert upgraded["config"]["least_zero"] == upgraded["later_keys"]["least_zero"] == 0
    assert migrations.run(stored | {"config": {"kind": "matcher"}})["later_keys"] == {}
