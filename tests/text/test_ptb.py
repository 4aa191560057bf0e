import shutil
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfcount.text import ptb
from tfcount.text.vocabulary import UNKNOWN, Vocabulary

# The right-hand sides are what Stanford's tokeniser gives under coco-caption.
CASES = {
    "A man's dog isn't here, can't go; won't.": "a man 's dog is n't here ca n't go wo n't",
    "The dogs' bowl (red) [x]": "the dogs bowl -lrb- red -rrb- -lsb- x -rsb-",
    'A "stop" sign & a T-shirt.': "a stop sign & a t-shirt",
    "It costs $5.50, 10% off at 3:30 p.m. in the U.S.": "it costs $ 5.50 10 % off at 3:30 p.m. in the u.s.",
    "cannot gonna": "can not gon na",
    "1,000 black/white cats... really?!": "1,000 black/white cats really ?!",
    "Mr. Smith on St. Louis, No. 5": "mr. smith on st. louis no. 5",
    "o'clock rock 'n' roll 1950's '90s ma'am": "o'clock rock 'n' roll 1950 's '90s ma'am",
    "café \u201cquoted\u201d it\u2019s \u2014 a--b": "café quoted it 's a b",
    "AT&T b&w 2x4 3.5mm #8": "at&t b & w 2x4 3.5 mm # 8",
    "the dog 's wet\nfur .": "the dog 's wet fur",
}


@pytest.mark.parametrize(("caption", "expected"), CASES.items())
def test_tokens(caption, expected):
    assert ptb.tokenize(caption) == expected.split()


@pytest.mark.parametrize("caption", ["एक कुत्ता दौड़ता है", "สุนัข วิ่ง", "سگ می\u200cدود", "כֶּלֶב רָץ"])
def test_marks_stay_in_their_words(caption):
    assert ptb.words(caption + ".") == unicodedata.normalize("NFC", caption).split()


@given(st.text())
def test_any_text_gives_tokens_without_spaces(text):
    assert all(token.split() == [token] for token in ptb.tokenize(text))


def test_it_equals_the_java_tokeniser_on_flickr8k(real_data):
    if not shutil.which("java"):
        pytest.skip("Needs Java.")
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    lines = (real_data / "flickr8k/Flickr8k.token.txt").read_text("utf-8").splitlines()
    captions = [*CASES, *(line.split("\t")[1] for line in lines)]
    expected = PTBTokenizer().tokenize({0: [{"caption": caption} for caption in captions]})[0]
    assert [" ".join(ptb.tokenize(caption)) for caption in captions] == expected


def test_a_vocabulary_keeps_its_ids_when_it_grows():
    first = Vocabulary().extended(map(ptb.words, ["A dog (big) & a cat.", "a dog & <end>", "a end"]), min_count=2)
    assert first.words[2:] == ("a", "dog", "end")
    second = first.extended([["cat", "cat", "dog"]], min_count=2)
    assert second.encode(["dog", "cat", "emu"]) == [3, 5, UNKNOWN]
