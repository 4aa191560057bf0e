import pytest

from tfcount import TfcountError, configuration
from tfcount.counting.data import subject_check
from tfcount.formats.examples import Question


@pytest.mark.parametrize(
    ("classes", "message"),
    [(["people with hats", "people without hats"], "both count every person"), (["with masks"], "names nothing")],
)
def test_classes_need_subjects_of_their_own(classes, message):
    questions = [Question("a.jpg", f"How many {name} are there?", 0, boxes=()) for name in classes]
    with pytest.raises(TfcountError, match=f"instances.json: .*{message}"):
        subject_check.check(questions, "instances.json", configuration.load("counter_heads"))


def test_peoples_questions_only_get_a_warning(caplog, monkeypatch):
    monkeypatch.setattr(subject_check._log, "handlers", [caplog.handler])
    subject_check.check(
        [Question("a.jpg", text, 1) for text in ("dogs", "dogs on the sofa", "How many?")],
        "table.csv",
        configuration.load("counter"),
    )
    assert 'table.csv: 1 question with nothing to count, such as "How many?"' in caplog.text
