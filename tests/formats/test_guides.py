import numpy as np
import pytest

from tfcount.errors import QuestionError
from tfcount.formats.guides import Guides
from tfcount.formats.questions import read_requests

TWO = ((1, 2, 30, 40), (5, 6, 70.5, 80))
SPELLINGS = ["[[1, 2, 30, 40], [5, 6, 70.5, 80]]", "1,2,30,40; 5,6,70.5,80", "[(1,2,30,40),(5,6,70.5,80)]"]


@pytest.mark.parametrize("given", [*SPELLINGS, str(np.array(TWO)), np.array(TWO), "1 2 30 40 5 6 70.5 80"])
def test_boxes_may_be_spelled_in_many_ways(given):
    assert Guides.of(given).examples == TWO


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"examples": "1,2,3"}, "examples must be numbers"),
        ({"examples": "1,2,3;4,5,6,7,8"}, "examples must be numbers"),
        ({"examples": [[1, 2, np.nan, 4]]}, "examples must be numbers"),
        ({"counter_examples": [[1, 2], [3, 4]]}, "counter_examples must be numbers"),
        ({"examples": [5, 5, 5, 9]}, "5,5,5,9 has no area"),
        ({"examples": [[1, 1, 2, 2]] * 101}, "the limit is 100"),
        ({"examples": [90, 10, 110, 20]}, "outside the photograph, of 100x50"),
        ({"examples": [[0.1, 0.1, 0.2, 0.2], [5, 5, 9, 9]]}, "all in pixels, or all in 0-1"),
        ({"examples": [1, 1, 5, 5], "counter_examples": [1, 1, 5, 5]}, "both an example and a counter-example"),
        ({"examples_from": "a.jpg"}, "there are none"),
        ({"zone": "1,1,5"}, "zone must be numbers"),
        ({"zone": "1,1,5,5,9,9"}, "no area"),
        ({"zone": "1,1,1,9"}, "no area"),
        ({"zone": "100,0,200,40"}, "zone lies outside"),
    ],
)
def test_what_cannot_be_used_is_named(given, message):
    with pytest.raises(QuestionError, match=message):
        (guides := Guides.of(**given)).check()
        guides.boxes_in((100, 50))
        guides.zone_in((100, 50))


def test_fractions_become_pixels_and_a_slip_over_the_edge_is_clipped():
    assert Guides.of([0.5, 0.5, 1, 1]).boxes_in((100, 50))[0].tolist() == [[50, 25, 100, 50]]
    assert Guides.of([-1, 5, 101, 9]).boxes_in((100, 50))[0].tolist() == [[0, 5, 100, 9]]
    assert Guides.of(zone=[[0, 0], [0.5, 1]]).zone_in((100, 50)).tolist() == [[0, 0], [50, 0], [50, 50], [0, 50]]


def test_a_table_s_own_zones_are_left_alone_and_a_bad_row_is_named(tmp_path):
    lines = ["Image;Examples;Examples from;Zone", f"a.jpg;{SPELLINGS[0]};;north", "b.jpg;1,2,30,40;sub\\a.jpg;0,0,9,9"]
    (table := tmp_path / "table.csv").write_text("\n".join([*lines, "c.jpg;1,2,3;;", "d.jpg;;;7"]))
    first, second, third, fourth = read_requests(table)
    assert (first.question, first.guides, first.others["Zone"]) == ("How many objects?", Guides(TWO), "north")
    assert second.guides == Guides(TWO[:1], (), "sub/a.jpg", ((0, 0), (9, 0), (9, 9), (0, 9)))
    assert "line 4" in third.where and "examples must be numbers" in third.error
    assert '"question" is missing' in fourth.error
    assert read_requests(table, Guides(TWO[1:]))[3].guides == Guides(TWO[1:])


def test_the_flag_may_name_the_photograph_of_the_rows_boxes():
    assert Guides(TWO).over(Guides(examples_from="a.jpg")) == Guides(TWO, (), "a.jpg")
    assert Guides(TWO).over(Guides(TWO[:1], (), "a.jpg")) == Guides(TWO)
