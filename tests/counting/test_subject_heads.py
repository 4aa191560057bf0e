"""The counting paper's heads, and a user's own, on the shipped counter's regions."""

import json

import numpy as np
import pytest

import tfcount
from tests.compatibility import own_head  # noqa: F401
from tfcount import TfcountError, configuration
from tfcount.counting.paper import subject_task
from tfcount.models import PaperCounter


def test_the_shipped_counter_s_records_serve_them():
    assert configuration.load("counter_heads").patch_features() == configuration.load("counter").patch_features()


def test_a_head_without_interactions_takes_no_box_loss():
    with pytest.raises(TfcountError, match="must be 0 for the head updown"):
        configuration.load("counter_heads", {"head": "updown", "box_weight": 1})


def test_a_head_without_regions_is_sent_to_its_own_config():
    with pytest.raises(TfcountError, match="--config=howmany_lstm"):
        configuration.load("counter_heads", {"head": "lstm"})


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize(
    "head",
    [
        "softcount",
        *(pytest.param(h, marks=pytest.mark.slow) for h in ("updown", "irlc", "irlc_v1", "compatibility>OwnHead")),
    ],
)
def test_a_head_trains_counts_and_is_scored(head, cli, subject_config_file, tiny_records, photos, cache, tmp_path):
    flags = [f"--config={subject_config_file}", f"--config.head={head}", "--config.max_steps=2", f"--cache={cache}"]
    trained = cli("train", *flags, f"--train={tiny_records}", f"--dev={tiny_records}", f"--workdir={tmp_path / 'run'}")
    assert trained.status == 0, trained.err
    assert json.loads((tmp_path / "run/model/model.json").read_text())["kind"] == "paper_counter"

    counter = tfcount.load(tmp_path / "run")
    assert isinstance(counter.model, PaperCounter) and counter.model.picks == head.startswith("irlc")
    questions = ["How many dogs are there?", "How many cats are there?"]
    right = [
        counter.count(photos / f"{index}.png", question).count == true
        for index in range(10)
        for question, true in zip(questions, (index % 3, 0), strict=True)
    ]
    (scores,) = cli("evaluate", f"--model={tmp_path / 'run'}", f"--data={tiny_records}", "--json").rows
    assert scores["accuracy"] == pytest.approx(100 * np.mean(right))


def test_runs_that_share_a_cache_select_regions_once(subject_config_file, tiny_records, cache, tmp_path, monkeypatch):
    def train(head):
        changes = {"head": head, "max_steps": 1}
        tfcount.train(subject_config_file, overrides=changes, train=tiny_records, workdir=tmp_path / head, cache=cache)

    train("softcount")
    monkeypatch.setattr(subject_task, "Stages", lambda model: pytest.fail("It selected regions again."))
    train("updown")
    assert (tmp_path / "updown/model").is_dir()
