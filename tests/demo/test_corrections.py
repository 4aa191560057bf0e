"""How a person's edits and a model's marks make up a count."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tfcount.demo.corrections import Count, Edit, Mark


def box(x, side=10):
    return (x, 0, x + side, side)


def count_of(*places):
    return Count("m", {"subject": "egg", "count": len(places)}, tuple(Mark(box(x), "egg", 0.9) for x in places))


def places(count):
    return sorted(mark.box[0] for mark in count.kept)


def edited(count, *edits):
    for edit in edits:
        count = count.with_edit(edit)
    return count


def test_look_alikes_go_with_their_edit_and_never_override_a_persons_own():
    followed = Mark(box(60), "egg", 0.8)
    first = Edit("1", adds=Mark(box(40), "egg"), also_adds=(followed, Mark(box(80), "egg", 0.8)))
    second, third = (
        Edit("2", removes=followed),
        Edit("3", removes=count_of(0).found[0], also_removes=(box(20), box(40))),
    )
    count = edited(count_of(0, 20), first, second, third)
    assert (places(count), count.number) == ([40, 80], 2)
    assert places(count.with_edit(replace(first, is_undone=True))) == []
    assert places(count.with_edit(third.alone)) == [20, 40, 80]
    assert places(reset := count.with_edit(Edit("4"))) == [0, 20] and not reset.live_edits


def test_a_new_count_keeps_a_persons_marks_and_counts_no_object_twice():
    old = count_of(0, 20, 22, 50)
    edits = Edit("1", adds=Mark(box(80), "egg")), Edit("2", removes=old.found[3]), Edit("3", removes=old.found[2])
    new = count_of(1, 21, 51, 81, 100).with_edits_of(edited(old, *edits))
    assert (places(new), new.number) == ([1, 21, 80, 100], 4)
    assert places(new.with_edit(replace(new.edits[0], is_undone=True))) == [1, 21, 81, 100]


def test_a_click_that_reverses_an_edit_takes_its_look_alikes_along():
    count, stone = count_of(0, 20, 40), Mark(box(60), "egg")
    added = Edit("1", adds=stone, also_adds=(Mark(box(80), "egg", 0.8),))
    assert places(edited(count, added, Edit("2", removes=stone))) == [0, 20, 40]
    removed = Edit("1", removes=count.found[0], also_removes=(box(20),))
    assert places(edited(count, removed, Edit("2", adds=Mark(box(1), "egg")))) == [1, 20, 40]


def test_a_new_count_keeps_the_look_alikes_within_its_zone_and_an_object_whose_second_mark_was_taken_back():
    old, double = count_of(0, 20, 40), Mark(box(1), "egg")
    alike = tuple(Mark(box(x), "egg", 0.8) for x in (80, 100, 160))
    edits = [Edit("1", adds=Mark(box(60), "egg"), also_adds=alike), Edit("2", adds=Mark(box(180), "egg"))]
    edits += [Edit("3", removes=old.found[1], also_removes=(box(40),))]
    old = edited(old, *edits, Edit("4", adds=double), Edit("5", removes=double))
    new = replace(count_of(2, 21, 41, 101), zone=((0, 0), (150, 0), (150, 50), (0, 50))).with_edits_of(old)
    assert (places(new), new.number) == ([2, 60, 80, 101], 4)
    assert places(replace(new, zone=()))[-2:] == [160, 180]


def test_it_is_checked_only_while_its_marks_are_those_that_were_confirmed():
    count = count_of(0).with_edit(Edit("1", adds=Mark(box(20), "egg")))
    checked, stray = replace(count, confirmed=count.stamp), Edit("2", adds=Mark(box(40), "egg"))
    states = (count, checked, checked.with_edit(stray), checked.with_edit(replace(stray, is_undone=True)))
    assert [own.is_checked for own in states] == [False, True, False, True]


@given(st.floats(-50, 250), st.floats(-50, 150), st.booleans())
def test_a_click_gives_a_box_within_the_photograph(x, y, has_others):
    x0, y0, x1, y1 = count_of(*[0] * has_others).mark_at(x, y, "egg", (200, 100)).box
    assert 0 <= x0 <= min(max(x, 0), 200) <= x1 <= 200 and 0 <= y0 < y1 <= 100 and x0 < x1
