"""The words with which a question narrows a count down, as regular expressions."""

from tfcount.text import coco_words
from tfcount.text.english import DETERMINER, PICTURE, any_of

# Each colour that a counter tells apart, and its other names
COLOURS = {
    "red": "crimson scarlet maroon burgundy",
    "orange": "",
    "yellow": "gold golden",
    "green": "",
    "blue": "navy teal turquoise cyan",
    "purple": "violet lilac",
    "pink": "magenta",
    "brown": "tan beige",
    "black": "",
    "white": "",
    "grey": "gray silver",
}
COLOUR_NAMES = [any_of(f"{name} {others}") for name, others in COLOURS.items()]
COLOUR = f"(?:{'|'.join(COLOUR_NAMES)})"
SHADE = any_of("light dark bright pale deep")
# Here the first word is a part of the thing's name.
NAMED_BY_COLOUR = (
    r"\b(orange|red|white|green|black|blue|golden) "
    r"(slices?|juices?|trees?|peels?|wedges?|segments?|halves|blood|pandas?|beans?|jays?|whales?|retrievers?)\b"
)

SIDE = any_of("left right top bottom upper lower middle centre center")
PLACE = (
    rf" (?:on|in|at|to|towards?|near|along)(?: the)?(?: far| very)?(?: {SIDE})+(?:[ -]hand)?"
    rf"(?: (?:side|half|part|corner|edge))?(?: of(?: {DETERMINER})? {PICTURE})?"
)
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
ORDINAL = any_of(" ".join(ORDINALS) + r" \d{1,2}(?:st|nd|rd|th) last")
_EDGE = any_of("top bottom left right upper lower")
# "The middle row" is none of these: with an even number of rows there is none.
LINE = (
    rf"(?:(?:{_EDGE}(?:[ -]?most)?|{ORDINAL}) (?:row|column)(?: from(?: the)? {_EDGE})?"
    r"|(?:top|bottom) shelf|(?:row|column) [1-9]\d?)"
)
HAS_SIDES = any_of(
    r"hands? arms? legs? foot feet ears? eyes? shoes? gloves? wings? angles? turns? hats? lanes? pieces?"
)

# What an object is like or is doing. People's questions have each of these often enough to learn from.
POSE = any_of("sitting seated standing lying laying grazing parked kneeling crouching")
MOTION = any_of("walking running flying swimming sleeping jumping skiing surfing smiling")
STATE = any_of(
    "open closed empty full lit unlit occupied unoccupied bald blonde? young old adult baby male female big large "
    "small little tall short striped sliced glazed barefoot"
)
NAMED_BY_STATE = (
    r"\b(baby|little|adult|big|old) (carrots?|bottles?|strollers?|wipes|bens?|girls?|boys?|kids?|children)\b"
)
ANIMATE = any_of(
    "people persons? m[ae]n wom[ae]n kids? children boys? girls? animals? birds? dogs? cats? horses? cows?"
)
ACTION = any_of(
    "playing riding looking hanging facing eating watching touching pulling waiting going skateboarding crossing "
    "posing drinking skating talking reading snowboarding cutting working driving leaning moving cooking racing "
    "traveling travelling waving serving sailing resting perched docked stacked painted dressed turned lined covered "
    "attached mounted reflected posted wrapped used worn held flown stopped awake asleep alive upright sit stand"
)
HAVING = any_of(
    "with wearing holding carrying using containing wears? holds? carry carries has have having rides? contains?"
)
WORN = "helmet|hat|beard|mask|glove|uniform|hood|shirt|spectacle"
RELATION = (
    rf"(?:(?:on|in|at|to)(?: the)? (?:{SIDE}|front|back|side|edge|end)(?: side)? of|(?:next|close) to|out of|"
    + any_of(
        "in on at within inside outside into onto near nearby beside behind under underneath beneath below above "
        "over atop around across along alongside against among between by through towards? up down with"
    )
    + ")"
)
IDLE = any_of(
    "who which that whose is are was were be being been do does did can appears? seems? to_be clearly actually "
    "completely currently easily fully still just"
)

# The words of lists
KNOWN_NAMES = [name for name in coco_words.classes_by_name() if name not in coco_words.MAY_DESCRIBE]
KNOWN_NOUN = any_of(" ".join(name for name in KNOWN_NAMES if " " not in name) + " fruit bread cheese lettuce corn")
KNOWN_COMPOUND = any_of(" ".join(name.replace(" ", "_") for name in KNOWN_NAMES if " " in name))
EVERYTHING = any_of("everything anything things? stuff items? objects?")

# How other languages ask, and their small words
FOREIGN_ASK = any_of(
    "wie_?viele? anzahl z[äa]hle combien comptez? nombre_de cu[áa]nt[oa]s cuenta quant[ieoa]s? hoeveel hur_m[åa]nga "
    "hvor_mange kuinka_monta montako ile ilu kolik koliko h[áa]ny c[âa][țt][ie] ka[çc] berapa bao_nhi[êe]u ilan "
    "ngapi kitn[ei] skolko"
)
FOREIGN_FILLER = any_of(
    "gibt es sind das der dem den im auf bild zu sehen de des du le les la y a-t-il il sont sur dans l'image hay "
    "en el los las imagen foto ci sono nella h[áa] existem na zijn er op finns det jest tane var ada"
)
LOANWORD = any_of(r"jalape[ñn]os? pi[ñn]atas? caf[ée]s? cr[êe]pes? [ée]clairs? canap[ée]s? souffl[ée]s? pok[ée]mons?")
