"""The counting paper's heads, and a user's own, on the shipped counter's regions."""

import json

import numpy as np
import pytest

import tfcount
from tests.compatibility import own_head  # noqa: F401
from tfcount import TfcountError, configuration
from tfcount.counting.by_subject import selected_regions
from tfcount.counting.by_subject.any_head.model import AnyHeadCounter


def test_naming_a_head_keeps_the_user_s_changes_and_none_of_the_shipped_head_s_values():
    named = configuration.load("counter", {"head": "updown", "units": 7})
    assert named == configuration.load("counter_heads", {"head": "updown", "units": 7})
    assert named.max_count == 20 < configuration.load("counter").max_count
    assert named.patch_features() == configuration.load("counter").patch_features()
    assert configuration.load({"head": "updown"}) == configuration.load("howmany_updown")


def test_a_head_without_regions_is_sent_to_its_own_config():
    with pytest.raises(TfcountError, match="--config=howmany_lstm"):
        configuration.load("counter", {"head": "lstm"})


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize(
    "head",
    ["softcount", *(pytest.param(h, marks=pytest.mark.slow) for h in ("updown", "irlc", "compatibility>OwnHead"))],
)
def test_a_head_trains_counts_and_is_scored(head, cli, tiny_config_file, tiny_records, photos, cache, tmp_path):
    flags = [f"--config={tiny_config_file}", f"--config.head={head}", "--config.max_steps=2", f"--cache={cache}"]
    trained = cli("train", *flags, f"--train={tiny_records}", f"--dev={tiny_records}", f"--workdir={tmp_path / 'run'}")
    assert trained.status == 0, trained.err
    assert json.loads((tmp_path / "run/model/model.json").read_text())["format_version"] == 5

    counter = tfcount.load(tmp_path / "run")
    assert isinstance(counter.model, AnyHeadCounter) and counter.model.picks == (head == "irlc")
    questions = ["How many dogs are there?", "How many cats are there?"]
    right = [
        counter.count(photos / f"{index}.png", question).count == true
        for index in range(10)
        for question, true in zip(questions, (index % 3, 0), strict=True)
    ]
    (scores,) = cli("evaluate", f"--model={tmp_path / 'run'}", f"--data={tiny_records}", "--json").rows
    assert scores["accuracy"] == pytest.approx(100 * np.mean(right))


def test_runs_that_share_a_cache_select_regions_once(tiny_config_file, tiny_records, cache, tmp_path, monkeypatch):
    def train(head):
        changes = {"head": head, "max_steps": 1}
        tfcount.train(tiny_config_file, overrides=changes, train=tiny_records, workdir=tmp_path / head, cache=cache)

    train("softcount")
    monkeypatch.setattr(selected_regions, "understand", lambda question: pytest.fail("It selected regions again."))
    train("updown")
    assert (tmp_path / "updown/model").is_dir()
