"""Gives a captioner on SigLIP a namer: its text vectors, and its two models of whether a caption is right.

    pip install wordfreq
    python tools/add_nouns.py MODEL NOUNS.json OUTPUT EVERYDAY_RECORDS OTHER_RECORDS...

NOUNS.json has a "nouns" entry, as the shipped captioner's `model.json` does. The records are of photographs that MODEL
was not trained on. A noun is right if one of a photograph's captions has it, so a caption may simply list its things.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from scipy import optimize
from wordfreq import zipf_frequency

from tfcount.backbones import hub
from tfcount.backbones.checkpoint import Checkpoint
from tfcount.backbones.siglip import SiglipText
from tfcount.captioning import caption_records
from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.ensemble import Ensemble
from tfcount.captioning.evaluation import evaluator
from tfcount.captioning.model import Captioner
from tfcount.counting.tiled.matching import name_check
from tfcount.records.record_folder import RecordFolder
from tfcount.saving.model_folder import ModelFolder
from tfcount.text import coco_words, ptb
from tfcount.text.noun_forms import forms_of, without_article

BLANKS = ("a blank image", "a plain solid color image", "random noise")
# A noun's logit gains its Zipf frequency, so that "goose" beats "gander". Of a compound, that is overstated.
MOST_ZIPF, COMPOUND_ZIPF = 4.5, 0.8
HUB_SHARE = 0.2  # It loses this share of its mean logit, since some vectors are near to every photograph.
PENALTY = 0.3


def text_vectors(config: CaptionerConfig, texts: Sequence[str]) -> tuple[np.ndarray, float]:
    """Returns unit vectors, and SigLIP's scale."""
    tower = tf.function(SiglipText(Checkpoint(hub.fetch(config.backbone, config.backbone_revision, name_check.FILES))))
    known = {text: tower(tf.constant(text)).numpy()[:-1] for text in set(texts)}
    vectors = np.stack([known[text] for text in texts])
    return vectors / (scale := float(np.linalg.norm(vectors[0]))), scale


def prior(one: str, many: str) -> float:
    return min(max(zipf_frequency(form, "en") for form in (one, many)), MOST_ZIPF) - COMPOUND_ZIPF * (" " in many)


def things_in(words: Sequence[str], things: dict[str, str]) -> list[str]:
    """In their order, with a longer name before a shorter."""
    phrases = (" ".join(words[start : start + size]) for start in range(len(words)) for size in (3, 2, 1))
    return [things[phrase] for phrase in phrases if phrase in things]


def logistic(features: np.ndarray, is_right: Sequence[bool]) -> np.ndarray:
    signs = np.where(is_right, 1, -1)

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, -signs * (features @ weights)).sum() + PENALTY * np.square(weights[:-1]).sum()

    return optimize.minimize(loss, np.zeros(features.shape[1])).x


def main(start: str, nouns_file: str, output: str, *record_folders: str) -> None:
    folder, nouns = ModelFolder.open(start, CaptionerConfig), json.loads(Path(nouns_file).read_bytes())["nouns"]
    plain = Captioner(folder.config, folder.arguments["vocabulary"])
    folder.restore(plain)
    model = Captioner(folder.config, folder.arguments["vocabulary"], nouns=nouns)
    model.head.set_weights(plain.head.get_weights())
    namer, forms = model.namer, [forms_of(entry) for entry in (*nouns["names"], *nouns["others"])]
    # "Some rice" is asked as "rice", and the decoder's nouns only in the plural.
    prompts = [own for one, many in forms for own in (one if one.startswith(("a ", "an ")) else many, many)]
    prompts += [f"things {setting}" for setting in nouns["settings"]]
    vectors, scale = text_vectors(folder.config, [*(f"a photo of {prompt}" for prompt in prompts), *BLANKS])
    of_nouns, of_settings, of_blanks = np.split(vectors, [2 * len(forms), -len(BLANKS)])
    namer.vectors.assign(of_nouns := of_nouns.reshape(len(forms), 2, -1))
    namer.setting_vectors.assign(of_settings)
    namer.blank_vectors.assign(of_blanks)
    namer.scale.assign(scale)

    records = [list(caption_records.read(RecordFolder.open(path))) for path in record_folders]
    codes = tf.math.l2_normalize(np.float32([record.views["image_code"][0] for record in records[0]]), axis=1).numpy()
    forms = [(without_article(one), many) for one, many in forms]
    mean_logits = scale * of_nouns.mean(axis=1) @ codes.mean(axis=0)
    namer.biases.assign([prior(*pair) for pair in forms] - HUB_SHARE * mean_logits)

    things = {form: coco_words.classes_by_name().get(one) or one for one, many in forms for form in (one, many)}
    ensemble, seen, rights = Ensemble([plain]), [], []
    for own in records:
        for batch, found in evaluator.search_records(ensemble, own, len(own), from_pixels=False):
            code = np.float32([record.views["image_code"][0] for record in batch])
            seen.append(namer.evidence(found, code))
            for (image, caption), name in zip(evaluator.captions_of([(batch, found)]), seen[-1].name, strict=True):
                true = {thing for text in image.captions for thing in things_in(ptb.words(text), things)}
                subject = things_in(caption.split(), things)[:1]
                rights.append((bool(true & set(subject)), things[forms[name][1]] in true))
    for weights, field, is_right in zip(
        (namer.of_written, namer.of_named), ("written", "named"), np.transpose(rights), strict=True
    ):
        weights.assign(logistic(np.concatenate([getattr(own, field) for own in seen]), is_right))
        print(f"The {field} caption is right for {is_right.mean():.1%} of {len(rights)}: {weights.numpy().round(2)}")
    model.save_folder(output)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 5 else __doc__)
