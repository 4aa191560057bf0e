"""Lists of things that several configs name."""

from tfcount.formats import coco_classes

_EVERYDAY = """
    object animal food fruit vegetable vehicle toy window door wheel tree flower plant lamp light sign flag pole
    tower building picture mirror pillow towel shelf drawer cabinet plate pot jar can box basket bag candle hat helmet
    shoe glasses monitor speaker button coin egg cookie
"""

# Things that an everyday photograph almost never shows
_UNLIKELY = """
    accordion alligator anchor anvil armadillo astronaut axe banjo beaver beetle bison cannon catapult
    caterpillar cello cheetah chess_piece coconut compass crab crocodile crown dart dice dinosaur dolphin domino drill
    dumbbell feather fire_extinguisher flamingo flute forklift fox frog gear gorilla hammer harp hedgehog horseshoe
    igloo jellyfish kangaroo koala ladybug leopard lion lizard lobster microscope octopus otter owl padlock panda
    paper_clip peacock pill pine_cone pistol pliers pyramid rabbit raccoon rhinoceros robot rocket saxophone scorpion
    seahorse seashell shark snail snake snowman spider squirrel stapler starfish submarine sword syringe telescope
    test_tube tiger trombone trophy trumpet turtle typewriter violin walnut whale wheelbarrow windmill wolf wrench
"""


def names(words: str) -> tuple[str, ...]:
    return tuple(name.replace("_", " ") for name in words.split())


COCO, EVERYDAY, UNLIKELY = coco_classes.NAMES, names(_EVERYDAY), names(_UNLIKELY)
