"""Finds the COCO classes that a caption names, and the numbers that it gives them. It does not import TensorFlow."""

import dataclasses
import functools
from collections.abc import Sequence

# Each class, then other singular names for it. An underscore stands for a space.
_NAMES = """
    person man woman boy girl child kid guy lady gentleman toddler adult teenager teen player skier snowboarder surfer
    skateboarder skater rider biker cyclist bicyclist motorcyclist batter catcher umpire chef officer policeman
    soldier worker pedestrian passenger tourist spectator bride groom jockey cowboy student mother father baby male
    female; bicycle bike; car taxi van suv sedan jeep minivan automobile; motorcycle motorbike motor_bike motor_cycle
    dirt_bike scooter moped; airplane plane jet aircraft airliner jetliner biplane air_plane; bus; train locomotive
    tram trolley; truck pickup firetruck fire_engine; boat ship sailboat canoe kayak yacht ferry; traffic_light
    traffic_signal stoplight stop_light; fire_hydrant hydrant; stop_sign; parking_meter; bench; bird duck goose
    seagull gull pigeon parrot swan owl eagle ostrich pelican heron flamingo peacock hawk hummingbird; cat kitten
    kitty; dog puppy; horse pony foal; sheep lamb ram; cow cattle bull calf ox; elephant; bear panda; zebra; giraffe;
    backpack; umbrella parasol; handbag purse; tie necktie bow_tie; suitcase luggage; frisbee; ski; snowboard;
    sports_ball ball; kite; baseball_bat bat; baseball_glove mitt; skateboard skate_board; surfboard surf_board;
    tennis_racket racket racquet tennis_racquet; bottle; wine_glass; cup mug; fork; knife; spoon; bowl; banana; apple;
    sandwich burger hamburger; orange; broccoli; carrot; hot_dog hotdog; pizza; donut doughnut; cake cupcake; chair;
    couch sofa; potted_plant; bed; dining_table table desk; toilet; tv television monitor; laptop laptop_computer;
    mouse; remote remote_control; keyboard; cell_phone phone cellphone smartphone; microwave microwave_oven; oven
    stove; toaster toaster_oven; sink; refrigerator fridge; book; clock; vase; scissors; teddy_bear stuffed_bear;
    hair_drier hair_dryer; toothbrush
"""
# These hold a class's name, and are not that class.
_OTHER_THINGS = """
    train_track train_station train_car bus_stop bus_station ski_slope ski_lift ski_pole ski_resort ski_gear dog_bed
    toilet_paper toilet_bowl truck_bed ball_game bike_rack tv_stand mouse_pad jet_ski
"""
_PASCAL_VOC = {"aeroplane": "airplane", "diningtable": "dining table", "tvmonitor": "tv", "pottedplant": "potted plant"}
_AFTER_THE_FRUIT = {"", "on", "in", "slice", "slices", "sitting", "is", "next", "near", "with"}
MAY_DESCRIBE = {"baby", "adult", "male", "female", "mother", "passenger", "orange", "cowboy"}  # "baby elephant"
_PLURALS = {"person": "people", "child": "children", "knife": "knives", "calf": "calves", "goose": "geese"}
_PLURALS |= {"mouse": "mice", "ox": "oxen", **{word: word for word in "sheep cattle aircraft luggage scissors".split()}}

NUMBERS = {word: n for n, word in enumerate("two three four five six seven eight nine ten".split(), 2)}
ADJECTIVES = frozenset(
    """black blue brown gray grey green orange pink purple red silver tan white yellow colorful large small big little
    tall long young old older adult baby wooden pretty beautiful cute empty different very dark tiny huge""".split()
)


@dataclasses.dataclass(frozen=True)
class Mention:
    """The words from `start` up to `end` name the class `thing`. `number` is how many it says, from 2."""

    thing: str
    start: int
    end: int
    number: int | None


def plural(name: str) -> str:
    if name in _PLURALS or name.endswith("man"):
        return _PLURALS.get(name, f"{name[:-2]}en")
    if name.endswith("y") and name[-2] not in "aeou":
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith(("s", "ch", "sh", "x")) else f"{name}s"


@functools.cache
def classes_by_name() -> dict[str, str | None]:
    """Maps each name, singular or plural, to its class."""
    groups = [[name.replace("_", " ") for name in group.split()] for group in _NAMES.split(";")]
    singular: dict[str, str | None] = {name: group[0] for group in groups for name in group}
    singular |= _PASCAL_VOC
    singular |= dict.fromkeys(name.replace("_", " ") for name in _OTHER_THINGS.split())
    return singular | {plural(name): thing for name, thing in singular.items()}


def mentions(words: Sequence[str]) -> list[Mention]:
    """Returns each naming of a class, in order. The longer name wins, so "hot dog" names no dog."""
    known, found, start = classes_by_name(), [], 0
    while start < len(words):
        end = start + (2 if start + 1 < len(words) and " ".join(words[start : start + 2]) in known else 1)
        if (thing := known.get(" ".join(words[start:end]))) and not _describes_the_next(words, start):
            found.append(Mention(thing, start, end, number_before(words, start, end)))
        start = end
    return found


def _describes_the_next(words: Sequence[str], at: int) -> bool:
    following = words[at + 1] if at + 1 < len(words) else ""
    if words[at] == "orange":  # The fruit ends its phrase.
        if following == "and":
            return at + 2 < len(words) and words[at + 2] in ADJECTIVES
        return following not in _AFTER_THE_FRUIT or (at > 0 and words[at - 1] in ("and", "in"))
    return words[at] in MAY_DESCRIBE and following in classes_by_name()


def number_before(words: Sequence[str], start: int, end: int) -> int | None:
    """Finds the "two" of "two brown and white dogs", but not that of "two pizza slices"."""
    name, at = " ".join(words[start:end]), start - 1
    if not (name.endswith(("s", "men")) or name in _PLURALS.values()):
        return None
    while at > 0 and (words[at] in ADJECTIVES or (words[at] == "and" and words[at - 1] in ADJECTIVES)):
        at -= 1
    return NUMBERS.get(words[at]) if at >= 0 else None
