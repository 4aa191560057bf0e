import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfcount.measures import statistics
from tfcount.measures.grounding_quality import GroundingQuality

DOG, CAT, ELSEWHERE = [0, 0, 10, 10], [20, 0, 30, 10], [0, 0, 10, 4]


def test_grounding_quality_by_hand():
    quality = GroundingQuality({"dog": np.array([2.0, 0]), "cat": np.array([3.0, 4])})  # Their cosine is 0.6.
    quality.add("dog", np.array([1, 0.5, 0.5]), [DOG, CAT, ELSEWHERE], [DOG, CAT], ["dog", "cat"])
    quality.add("dog", np.array([1.0]), [DOG], [DOG], ["dog"])
    quality.add("cat", np.zeros(1), [CAT], [CAT], ["cat"])
    assert quality.by_category() == {"dog": pytest.approx((1 + 0.5 * 0.6 + 1) / 3)}


def test_paired_t_test_by_hand():
    """The differences are 1, 2 and 3. With two degrees of freedom, p is 1 - t / sqrt(t^2 + 2)."""
    test = statistics.paired_t_test({"a": 2, "b": 4, "c": 6, "d": 9}, {"c": 3, "b": 2, "a": 1})
    assert test == pytest.approx({"pairs": 3, "mean_difference": 2, "t": 12**0.5, "p": 1 - (12 / 14) ** 0.5})
    assert statistics.paired_t_test({"a": 1, "b": 2}, {"a": 1, "b": 2})["p"] is None


def test_the_interval_is_the_normal_one_and_repeating_an_image_does_not_narrow_it():
    values, images = [0, 100] * 200, [str(number) for number in range(400)]
    assert statistics.interval(values, images) == pytest.approx([50 - 4.9, 50 + 4.9], abs=0.5)
    assert statistics.interval(values * 9, images * 9) == statistics.interval(values, images)
    assert statistics.interval([1, 2], ["a", "a"]) is None


@given(st.lists(st.integers(0, 100), min_size=2, max_size=20))
def test_an_interval_lies_within_the_values(values):
    low, high = statistics.interval(values, [str(number) for number in range(len(values))])
    assert min(values) <= low <= high <= max(values)
