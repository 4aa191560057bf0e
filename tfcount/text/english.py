"""Regular expressions for the classes of English words that shape a counting question."""

from tfcount.text import nouns


def any_of(words: str) -> str:
    """A pattern for any of these words. An underscore stands for a space."""
    return "(?:" + "|".join(words.split()).replace("_", " ") + ")"


# The patterns see words that each have one space in front, and one more space at the end of the text.
POLITE = any_of(
    "please kindly can could would will you i i'd want need like to just now hi hello hey ok okay try help me "
    "let's lets"
)
DETERMINER = any_of("the a an this that these those my your his her its our their all any some every each both")
ASKS = (
    r" (?:how ?man[yi]|(?:number|amount|count|quantity|total|num|no) of)"
    rf"|^(?: {POLITE})* (?:count|counting|tally)(?: up)?| count(?: up)? {DETERMINER}"
)
PREAMBLE = any_of(
    "what what's whats is are the a total exact exactly about around roughly approximately approximate tell give show "
    "me us find say count estimate do know wonder so and overall look at"
)
VERB = any_of(
    "is are was were am be been being do does did has have had can could will would shall should may might must "
    "isn't aren't don't doesn't can't cannot r"
)
QUESTION_WORD = any_of("what what's whats which who who's whose whom where where's when why how how's whether")
COMMAND = any_of("tell show name list give find read write draw please")
NEVER_A_NOUN = any_of("describe explain identify caption translate summari[sz]e detect locate hi hello hey thanks?")
PRONOUN = any_of("i i'm you we he she it it's they them there there's that's")
PREPOSITION = any_of(
    "in on at with without within inside outside into onto near nearby next beside besides behind under underneath "
    "beneath below above over atop around across along alongside against among between by from to for through "
    "toward towards per except excluding including not"
)
SEEN = any_of("shown visible pictured depicted displayed seen present appear appears showing photographed here exist")
IDLE_ADJECTIVE = any_of("of total separate individual visible actual more")
PARTICIPLE = any_of(
    "sitting standing walking running lying laying sleeping playing eating drinking grazing flying swimming riding "
    "skiing surfing waiting looking watching hanging parked seated facing crossing"
)
CLAUSE = any_of(
    "that which who whose where when if total altogether please wearing holding carrying using wear wears "
    "holds carries follows sits"
)
PLURAL = rf"(?:[a-z_-]+[^\sisu']s|skis|taxis|kiwis|{nouns.IRREGULAR_PLURALS})"
UNCHANGING = any_of("sheep fish deer cattle")
DIFFERENT = any_of("different distinct unique")
KINDS = any_of(
    "kinds? types? sorts? varieties variety species breeds? brands? flavou?rs? colou?rs? shades? styles? sizes"
)
PICTURE = any_of("picture pic photo photograph image img scene shot frame view snapshot")
FILLER = (
    rf"(?:(?:in|on|within|inside|of|from)(?: {DETERMINER})? {PICTURE}"
    rf"|does {DETERMINER} {PICTURE} (?:have|show|contain)"
    r"|(?:(?:can|do|could) )?(?:you|we|i|u|one)(?: can)? (?:see|count|spot|find|have)|have (?:you|we|i) got"
    rf"|(?:can |to )?be (?:seen|found|counted)|(?:that|which) (?:are|is)|{SEEN}|in (?:total|all|sight|it|here)"
    r"|total|altogether|overall|exactly|approximately|only|please|thanks|thank you|for me|there|they|are|is|were|was|r)"
)
# The closed classes of English, besides those above. Many of them are nouns or adjectives too, in some rare sense.
FUNCTION_WORD = any_of(
    "but nor than then so yet minus less least more most fewer fewest times twice only also too very enough many much "
    "few no other instead rather apart aside despite like unlike as since until till after before during while unless "
    "because although whether about via off each every either neither such same these those the this that now today"
)
SMALL_NUMBER = any_of("one two three four five six seven eight nine ten eleven twelve twenty fifty")
NUMERAL = any_of("dozens? hundreds? thousands? millions? gross")
ENDS_PHRASE = f"(?:{VERB}|{PREPOSITION}|{PRONOUN}|{SEEN}|{CLAUSE})"
# Words that look like the end of the subject but are not. They are tied to a neighbour with "_" while it is found.
CAN = r" (trash|garbage|rubbish|soda|beer|tin|watering|spray|paint|coke|oil|gas|metal|aluminum|drink) (can) "
PHRASAL = r" (carry|slip|drive|built|can) (on|ons|in|ins|openers?) "
PLURAL_MODIFIER = r" (sports|christmas|clothes|news|gas|canvas|lens|arts|sales) ([a-z]+) "
