"""One or several captioners as graphs, for callers that bring photographs or stored features."""

import functools
from collections.abc import Sequence

import tensorflow as tf

from tfcount.captioning.caption_search import search
from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.model import Captioner
from tfcount.errors import TfcountError
from tfcount.images.resize import resize
from tfcount.saving.model_folder import ModelFolder
from tfcount.types import CaptionOutputs, Encoding, PathLike, Tensor

_graph = functools.partial(tf.function, autograph=False)


def open_members(models: Sequence[PathLike]) -> list[ModelFolder[CaptionerConfig]]:
    """Opens captioners whose word probabilities can be averaged."""
    folders = [ModelFolder.open(model, CaptionerConfig) for model in models]
    for model, folder in zip(models[1:], folders[1:], strict=True):
        if folder.arguments["vocabulary"] != folders[0].arguments["vocabulary"]:
            raise TfcountError(
                f"{model}: its vocabulary is not that of {models[0]}. Train an ensemble's models on the same captions."
            )
    return folders


class Ensemble:
    """Nothing is traced again for a new image size, batch size, beam or length penalty."""

    def __init__(self, members: Sequence[Captioner]) -> None:
        self.members = members
        # Members with the same unchanged backbone share one pass of it.
        backbones = [id(model) if model.tuned_backbone else model.config.features() for model in members]
        self._encoder_of = [backbones.index(backbone) for backbone in backbones]
        self._encoders = {index: self._encoder(members[index]) for index in set(self._encoder_of)}
        specs = [self._encoding_spec(model) for model in members]
        inputs = [specs, tf.TensorSpec((), tf.int32), tf.TensorSpec(())]
        self._search = _graph(self._search_encodings, input_signature=inputs)
        self._redirected_search = _graph(self._search_encodings, [*inputs, tf.TensorSpec([None], tf.int32)])

    def encode(self, pixels: Tensor) -> list[Encoding]:
        """Upright pixels `(height, width, 3)` to each member's backbone features, with a batch of 1."""
        encodings = {index: encode(pixels) for index, encode in self._encoders.items()}
        return [encodings[index] for index in self._encoder_of]

    def search(
        self,
        encodings: Sequence[Encoding],
        proposals: Tensor | None,
        beam: int | None = None,
        length_penalty: float | None = None,
        redirects: Tensor | None = None,
    ) -> CaptionOutputs:
        """Captions a batch. `proposals (B, N, 4)` are best first. The defaults are the first member's."""
        config, inputs = self.members[0].config, [encoding.copy() for encoding in encodings]
        for model, own in zip(self.members, inputs, strict=True):
            if model.config.regions == "proposals" and proposals is not None:
                own["proposals"] = proposals[:, : model.config.num_regions]
        penalty = config.length_penalty if length_penalty is None else length_penalty
        if redirects is not None:
            return self._redirected_search(inputs, beam or config.beam, float(penalty), redirects)
        return self._search(inputs, beam or config.beam, float(penalty))

    @property
    def num_proposals(self) -> int:
        """How many proposals each image needs. 0 if no member attends to them."""
        return max((m.config.num_regions for m in self.members if m.config.regions == "proposals"), default=0)

    def _search_encodings(
        self, encodings: list[Encoding], beam: Tensor, penalty: Tensor, *redirects: Tensor
    ) -> CaptionOutputs:
        heads = [model.head for model in self.members]
        regions = [head.regions(own) for head, own in zip(heads, encodings, strict=True)]
        return search(heads, regions, beam, penalty, *redirects)

    @staticmethod
    def _encoder(model: Captioner) -> tf.types.experimental.PolymorphicFunction:
        return _graph(
            lambda pixels: model.encode_image(resize(pixels[None], model.config.image_size), xla=True),
            input_signature=[tf.TensorSpec((None, None, 3), tf.uint8)],
        )

    @staticmethod
    def _encoding_spec(model: Captioner) -> dict[str, tf.TensorSpec]:
        spec = {
            "feature_map": tf.TensorSpec((None, *model.pretrained.encoder.map_shape), tf.float16),
            "image_code": tf.TensorSpec((None, *model.pretrained.encoder.code_shape), tf.float16),
        }
        return {**spec, "proposals": tf.TensorSpec((None, None, 4))} if model.config.regions == "proposals" else spec
