"""Lists of things that several configs name."""

from tfcount.formats import coco_classes

_EVERYDAY = """
    object animal food fruit vegetable vehicle toy window door wheel tree flower plant lamp light sign flag pole
    tower building picture mirror pillow towel shelf drawer cabinet plate pot jar can box basket bag candle hat helmet
    shoe glasses monitor speaker button coin egg cookie
"""


def names(words: str) -> tuple[str, ...]:
    return tuple(name.replace("_", " ") for name in words.split())


COCO, EVERYDAY = coco_classes.NAMES, names(_EVERYDAY)
