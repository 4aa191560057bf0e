"""One or several captioners as graphs, for callers that bring photographs or stored features."""

import functools
from collections.abc import Sequence

import tensorflow as tf

from tfcount.backbones.batches import BatchedEncoder
from tfcount.captioning.caption_search import search
from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.image_encoder import precision_for
from tfcount.captioning.model import Captioner
from tfcount.errors import TfcountError
from tfcount.images.photograph import Photograph
from tfcount.images.read_ahead import ReadAhead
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

    def __init__(
        self, members: Sequence[Captioner], precision: str | None = None, ahead: ReadAhead | None = None
    ) -> None:
        self.members, self.precisions = members, [precision_for(model.config, precision) for model in members]
        # Members with the same unchanged backbone share one pass of it.
        backbones = [
            id(model) if model.tuned_backbone else (model.config.features(), own)
            for model, own in zip(members, self.precisions, strict=True)
        ]
        self._encoder_of = [backbones.index(backbone) for backbone in backbones]
        self._encoders = {index: self._encoder(index, ahead) for index in set(self._encoder_of)}
        specs = [self._encoding_spec(model) for model in members]
        inputs = [specs, tf.TensorSpec((), tf.int32), tf.TensorSpec(())]
        self._search = _graph(self._search_encodings, input_signature=inputs)
        self._redirected_search = _graph(self._search_encodings, [*inputs, tf.TensorSpec([None], tf.int32)])

    def encode(self, *photographs: Photograph) -> list[Encoding]:
        """Turns photographs into a batch of each member's backbone features."""
        encodings = {
            index: encode.each([own.whole(encode.image_size) for own in photographs])
            if len(photographs) > 1
            else [encode(photographs[0])]
            for index, encode in self._encoders.items()
        }
        return [tf.nest.map_structure(lambda *rows: tf.stack(rows), *encodings[index]) for index in self._encoder_of]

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
        return self.members[0].judge(search(heads, regions, beam, penalty, *redirects), regions[0])

    def _encoder(self, member: int, ahead: ReadAhead | None) -> BatchedEncoder:
        model = self.members[member]
        encode = functools.partial(model.encode_image, xla=True, precision=self.precisions[member])
        encoder = BatchedEncoder(encode, model.config.input_size)
        encoder.follow(ahead)
        return encoder

    @staticmethod
    def _encoding_spec(model: Captioner) -> dict[str, tf.TensorSpec]:
        spec = {
            "feature_map": tf.TensorSpec((None, *model.pretrained.encoder.map_shape), tf.float16),
            "image_code": tf.TensorSpec((None, *model.pretrained.encoder.code_shape), tf.float16),
        }
        return {**spec, "proposals": tf.TensorSpec((None, None, 4))} if model.config.regions == "proposals" else spec
