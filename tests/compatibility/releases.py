"""Finds the frozen releases, and compares today's values with theirs."""

from pathlib import Path

import pytest

from tests.compatibility.observe import read_json

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


def cases(section, quick=None):
    """Runs a test with each `release`, and each `name` and `frozen` value in a section of its expected.json.

    With `quick`, the cases of any other name are marked as slow.
    """
    found = [
        pytest.param(
            *(release, name, frozen),
            id=f"{release.name}-{name}",
            marks=() if quick is None or name in quick else pytest.mark.slow,
        )
        for release in RELEASES
        for name, frozen in read_json(release / "expected.json").get(section, {}).items()
    ]
    assert found, f"No release has {section}."
    return pytest.mark.parametrize(("release", "name", "frozen"), found)


def assert_holds(today, frozen, tolerance=0.0, where=""):
    """Dicts may have gained keys. Floats may differ by `tolerance`, which is relative for those above 1."""
    if isinstance(frozen, dict):
        for key, value in frozen.items():
            assert key in today, f"{where}/{key} is gone."
            assert_holds(today[key], value, tolerance, f"{where}/{key}")
    elif isinstance(frozen, list):
        assert len(today) == len(frozen), f"{where} is {today}, and was {frozen}."
        for index, (new, old) in enumerate(zip(today, frozen, strict=True)):
            assert_holds(new, old, tolerance, f"{where}/{index}")
    else:
        is_pixel = tolerance and where.startswith(("/rows/", "/result/")) and "/box" in where
        slack = 0.05 if is_pixel else tolerance  # Boxes are rounded to 0.01 pixels.
        wanted = pytest.approx(frozen, abs=slack, rel=tolerance) if isinstance(frozen, float) else frozen
        assert today == wanted, f"{where} is {today!r}, and was {frozen!r}."
