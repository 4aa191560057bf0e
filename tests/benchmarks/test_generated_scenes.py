import pytest

from benchmarks.papers import generated_scenes


@pytest.mark.slow
def test_irlc_learns_from_counts_alone_what_soft_count_cannot(tmp_path):
    """benchmarks/papers/generated_scenes.py, with fewer scenes and a higher learning rate."""
    splits = (("train", 1500, 1), ("dev", 60, 2), ("test", 150, 3))
    *_, test = (generated_scenes.write(tmp_path, *split) for split in splits)
    quick = {"learning_rate": 3e-3, "max_steps": 1200, "checkpoint_steps": 200}
    irlc, soft = (generated_scenes.train_and_score(tmp_path, head, test, **quick) for head in ("irlc", "softcount"))
    assert irlc["accuracy"] >= 95 and irlc["box_f1"] >= 0.95
    assert 50 < soft["accuracy"] < irlc["accuracy"] - 10
