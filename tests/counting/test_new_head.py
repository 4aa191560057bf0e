"""A new counting model needs a head and a row in the table of kinds, and every verb then takes it."""

import numpy as np
import pytest

import tfcount
from tests.support import spots, threshold_head
from tfcount import configuration
from tfcount.configuration import kinds


@pytest.mark.parametrize("verbs", ["quick", pytest.param("export", marks=pytest.mark.slow)])
def test_it_is_trained_scored_tiled_saved_and_exported(cli, tiny_backbone, tmp_path, monkeypatch, verbs):
    monkeypatch.setattr(kinds, "VARIANTS", [*kinds.VARIANTS, threshold_head.VARIANT])
    monkeypatch.chdir(tmp_path)
    boxes, new = spots.write(tmp_path / "train", 10), spots.write(tmp_path / "new", 5, seed=1)
    (tmp_path / "counts.csv").write_text(
        "image,question,count\n" + "".join(f"{n},spots,{len(b)}\n" for n, b in boxes.items())
    )
    config = {
        "head": "threshold",
        "threshold": 0.5,
        "backbone": str(tiny_backbone),
        "image_size": 48,
        "num_regions": 36,
    }
    config |= {"batch_size": 8, "max_steps": 600, "checkpoint_steps": 100, "xla": False}
    config |= {"learning_rate": 0.3, "weight_decay": 0}

    records = tfcount.prepare("questions", questions="counts.csv", images="train", config=config, output="records")
    trained = tfcount.train(config, train=records.path, dev=records.path, workdir="run")
    if verbs == "export":
        assert "serving_default" in tfcount.export_model(trained.model, "served").signatures
        return
    assert trained.first["score"] <= 20 and tfcount.evaluate(trained.model, data=records.path)[0]["accuracy"] >= 80
    counts = [row["count"] for row in cli("count", "new", "spots", "--model=run", "--json").rows]
    assert np.mean(np.equal(counts, [*map(len, new.values())])) >= 0.8
    tfcount.load("run").model.save("spots.keras")
    tiles = []
    result = tfcount.load("spots.keras").count(
        "new/4.png", "spots", zoom=2, on_progress=lambda *done: tiles.append(done)
    )
    assert tiles[-1] == (4, 5) and np.max(result.boxes) > spots.SIDE / 2


def test_a_head_that_is_no_tile_head_is_sent_to_its_config():
    with pytest.raises(tfcount.TfcountError, match=r"must be evidence_v1, not 'updown'.*--config=counter_heads"):
        configuration.load("counter", {"head": "updown"})
