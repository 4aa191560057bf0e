"""A release's page shows all that it showed, though the shipped counter has other weights now."""

from pathlib import Path

import pytest

from tests.compatibility import observe
from tests.compatibility.releases import assert_holds, cases
from tfcount.demo.learnings import Learnings
from tfcount.demo.model_calls import ModelCalls
from tfcount.demo.survey import Survey
from tfcount.saving import migrations


@pytest.mark.usefixtures("in_a_copy")
@cases("pages")
def test_a_page_keeps_its_corrections_and_its_lesson(release, name, frozen):
    with observe.page(name) as page:
        assert_holds(page.everything(), frozen)
        # A photograph that comes again is counted anew, by the lesson.
        before = frozen["photographs"]["6.png"]
        page.send("DELETE", f"/photographs/{before['id']}")
        assert "6.png" not in page.everything()["photographs"]
        after = page.photograph(page.add("inputs/photos/6.png"))
    assert (after["model"], after["count"]) == (before["model"], before["count"])
    assert_holds(after["marks"], before["marks"], 3e-3)


@pytest.mark.usefixtures("in_a_copy")
@cases("pages")
def test_a_lesson_that_began_with_a_user_s_own_model_is_not_the_shipped_one_s(release, name, frozen, monkeypatch):
    monkeypatch.setattr(migrations, "SHIPPED_NAMES", {})
    with Survey.opened(Path(name)) as survey:
        for model, folders in (("counter", []), ("models/counter", ["1"])):
            start = ModelCalls(None, None).describe(model, print)
            assert [own.folder for own in Learnings(survey, start, None).own] == folders
