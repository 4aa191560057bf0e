"""A release's model folders and `.keras` files give the answers that they gave then."""

import pytest

from tests.compatibility import observe
from tests.compatibility.releases import assert_holds, cases

pytestmark = pytest.mark.usefixtures("in_a_copy")

TOLERANCE = 3e-3  # Features are rounded to float16, and another CPU rounds a few of them the other way.


@cases("answers", quick=("counter", "subject_own", "softcount", "captioner"))
def test_count_and_caption_give_the_same_rows(cli, release, name, frozen):
    today = observe.answers(cli, frozen["command"])
    assert_holds(today, {key: frozen[key] for key in ("status", "rows")}, TOLERANCE)
    assert set(frozen.get("columns", ())) <= set(today["columns"])


@cases("figures", quick=("subject_on_boxes", "softcount_on_feature_files", "captioner_on_captions"))
def test_evaluate_gives_the_same_figures(cli, release, name, frozen):
    today = observe.figures(cli, frozen["command"])
    assert_holds(today, frozen["figures"], TOLERANCE)


@pytest.mark.no_shortcuts
@cases("python", quick=("learned", "subject_own", "irlc", "captioner"))
def test_python_gives_the_same_result_regions_and_outputs(release, name, frozen):
    today = observe.python_answers(**frozen["arguments"])
    assert_holds(today, frozen["answers"], TOLERANCE)


@cases("signatures", quick=("softcount",))
def test_an_export_has_the_same_signatures(cli, release, name, frozen):
    today = observe.signatures(cli, f"models/{name}")
    assert_holds(today, frozen)
    for signature, tensors in frozen.items():
        assert today[signature]["inputs"] == tensors["inputs"]  # A further input would break every client.
