"""English plurals to singulars, as regular expressions that run in a graph."""

import tensorflow as tf

from tfcount.types import Tensor

IRREGULAR_PLURALS = "people|[a-z]*men|children|feet|teeth|geese|mice|oxen"

# Each rule rewrites the end of a noun. The first one that matches wins.
_RULES = (
    (r"\b(scissors?)", "scissors"),
    (r"\b(sunglass(?:es)?)", "sunglasses"),
    (r"\b(eyeglass(?:es)?)", "eyeglasses"),
    (r"\b(pants|jeans|shorts|trousers|goggles|tongs|pliers|binoculars|clothes|species|series|fries)", r"\1"),
    (r"\b(bus|minibus|gas|lens|canvas|atlas|thermos|iris|ibis|trellis|mantis|rhinoceros)(?:s?es)?", r"\1"),
    (r"\b(cact|octop|hippopotam|fung|nucle|papyr|eucalypt)(?:i|us|uses)", r"\1us"),
    (r"\b(walrus|citrus|asparagus|lotus|crocus|hibiscus|platypus|virus|circus|campus|[a-z]*saurus)(?:es)?", r"\1"),
    (r"\b(abdomen|specimen|ramen|stamen|omen|tennis|chassis|[a-z]*ous)s?", r"\1"),
    (r"peoples?", "person"),
    (r"childrens?", "child"),
    (r"mens?", "man"),
    (r"\bfeet", "foot"),
    (r"teeth", "tooth"),
    (r"geese", "goose"),
    (r"\bmice", "mouse"),
    (r"\boxen", "ox"),
    (r"(kni|wi)ves", r"\1fe"),
    (r"(lea|loa|cal|hal|wol|shel|scar|hoo|thie|dwar|\bel)ves", r"\1f"),
    (r"\b(t|p|neckt|bowt|magp|potp|cook|brown|vegg|smooth|mov|hood|bean|goal|self|calor|zomb|coll|bird)ies", r"\1ie"),
    (r"\b(chill?i)es", r"\1"),
    (r"([^aeiou ])ies", r"\1y"),
    (r"(tomat|potat|mang|buffal|her|mosquit|volcan|domin|flaming|avocad|torped|tornad|ding|geck)oes", r"\1o"),
    (r"\b(mo?ustache|quiche|brioche|niche|cache|axe|pickaxe|mousse)s", r"\1"),
    (r"(ch|sh|ss|x|zz)es", r"\1"),
    (r"([a-z][^s' ])'?s", r"\1"),
)


def singular(phrases: Tensor) -> Tensor:
    """Makes the last word of each lower-case phrase singular. A singular word stays as it is."""
    phrases += ";"
    for ending, replacement in _RULES:
        # A rule that matches drops the mark, which keeps later rules from matching.
        phrases = tf.strings.regex_replace(phrases, f"(?:{ending});", replacement)
    return tf.strings.regex_replace(phrases, ";", "")
