"""Lists of things that several configs name."""

_COCO = """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign parking_meter
    bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie suitcase frisbee
    ski snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard tennis_racket bottle wine_glass
    cup fork knife spoon bowl banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair couch
    potted_plant bed dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
    refrigerator book clock vase scissors teddy_bear hair_drier toothbrush
"""
_EVERYDAY = """
    object animal food fruit vegetable vehicle toy window door wheel tree flower plant lamp light sign flag pole
    tower building picture mirror pillow towel shelf drawer cabinet plate pot jar can box basket bag candle hat helmet
    shoe glasses monitor speaker button coin egg cookie
"""


def names(words: str) -> tuple[str, ...]:
    return tuple(name.replace("_", " ") for name in words.split())


COCO, EVERYDAY = names(_COCO), names(_EVERYDAY)
