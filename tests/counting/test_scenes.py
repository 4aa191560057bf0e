import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from tfcount import TfcountError
from tfcount.counting.data import scene_numbers
from tfcount.counting.data.scenes import painting, planning
from tfcount.formats.examples import Question
from tfcount.training import hold_out

SIZE, SIDE = (400, 300), 200
BOXES = ((0.05, 0.1, 0.25, 0.4), (0.6, 0.55, 0.9, 0.9))
PHOTOGRAPH = Image.new("RGB", SIZE, "blue")
for box in BOXES:
    ImageDraw.Draw(PHOTOGRAPH).rectangle(np.multiply(box, SIZE * 2).tolist(), "red")


def scenes(kind, seed, **places):
    questions = [Question(f"{n}.png", text, *label) for n in range(3) for text, label in (("dogs", (0, (), ())),)]
    questions += [Question(f"{n}.png", "boxes", 2, **places) for n in range(3)]
    return planning.plan(planning.Planner(questions, lambda image: SIZE, seed), {kind: 2})


@given(st.sampled_from(["crops", "mosaics", "copies"]), st.integers(0, 999), st.booleans())
def test_the_labels_are_where_the_objects_are_painted(kind, seed, has_points):
    points = ((60, 75), (300, 220))
    places = {"marks": points} if has_points and kind != "copies" else {"boxes": BOXES}
    for name, scene in scenes(kind, seed, **places).items():
        pixels = painting.paint(scene, SIDE, lambda image: PHOTOGRAPH)
        pixels = np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE)), int)
        asked = {question.text: question for question in scene.questions}
        centres = np.reshape(
            asked["boxes"].points or np.reshape(asked["boxes"].boxes or (), (-1, 2, 2)).mean(axis=1), (-1, 2)
        )
        assert len(centres) == asked["boxes"].count and asked["dogs"].count == 0
        x, y = np.minimum(centres * SIDE, SIDE - 1).astype(int).T
        assert np.sum(pixels[y, x, 0] <= pixels[y, x, 2]) <= len(centres) // 20
        assert hold_out.split_hash(name) == hold_out.split_hash(name[:5]) and asked["boxes"].image == name


def test_blanks_hold_nothing():
    for scene in scenes("blanks", 0, boxes=BOXES).values():
        assert not scene.pastes and {question.count for question in scene.questions} == {0}


def test_labels_that_cannot_be_moved_are_refused():
    with pytest.raises(TfcountError, match="counts alone"):
        planning.Planner([Question("a.png", "dogs", 2)], lambda image: SIZE, 0)
    with pytest.raises(TfcountError, match="needs boxes"):
        scenes("copies", 0, points=((0.1, 0.1), (0.5, 0.5)))


@pytest.mark.parametrize("value", ["crops", "crops:0", "flips:3", "crops:2,crops:3", "crops:-1", "copies:99999999"])
def test_a_wrong_flag_is_explained(value):
    with pytest.raises(TfcountError, match="as in crops:500"):
        scene_numbers.parse(value, planning.KINDS)
