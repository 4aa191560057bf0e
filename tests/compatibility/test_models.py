"""A release's model folders give the answers that they gave then."""

import pytest

from tests.compatibility import observe
from tests.compatibility.releases import assert_holds, cases

pytestmark = pytest.mark.usefixtures("in_a_copy")

TOLERANCE = 3e-3  # Features are rounded to float16, and another CPU rounds a few of them the other way.


def assert_has_keys(release, verb, found):
    for kind, keys in observe.read_json(release / "surface.json")["rows"][verb].items():
        assert set(keys) <= set(found[kind]), kind


@cases("expected.json", "answers")
def test_count_and_caption_give_the_same_rows(cli, release, name, frozen):
    today = observe.answers(cli, frozen["command"])
    assert_holds(today, {key: frozen[key] for key in ("status", "rows")}, TOLERANCE)
    first, *_, failed = today["rows"]
    assert_has_keys(release, frozen["command"][0], {"json": first, "failed": failed, "csv": today["columns"]})


@cases("expected.json", "figures")
def test_evaluate_gives_the_same_figures(cli, release, name, frozen):
    today = observe.figures(cli, frozen["command"])
    assert_holds(today, frozen["figures"], TOLERANCE)
    assert_has_keys(release, f"evaluate {frozen['task']}", {"json": today})


@cases("expected.json", "python")
def test_python_gives_the_same_result_regions_and_outputs(release, name, frozen):
    today = observe.python_answers(**frozen["arguments"])
    assert_holds(today, frozen["answers"], TOLERANCE)
    assert set(observe.read_json(release / "surface.json")["model_outputs"][name]) <= set(today["outputs"])
