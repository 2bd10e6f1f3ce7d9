"""The encoder-decoder of arithmetic, in the form of the paper's T5."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.prompts import Points
from icl_lab.models.backbone import Backbone
from icl_lab.models.mixers.base import Biased
from icl_lab.models.network import States, TargetLoss
from icl_lab.models.sites import Place, places_in
from icl_lab.models.transformer import Transformer
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.models.codec import DigitCodec, attention_bias, causal


class EncoderDecoder(Transformer):
    """The encoder reads the context, an EOS token and the queries. The decoder writes z."""

    codec: DigitCodec

    def __init__(
        self,
        data: ArithmeticData,
        codec: DigitCodec,
        new_encoder: Callable[[], Backbone],
        new_decoder: Callable[[], Backbone],
        can_be_graphed: bool,
    ) -> None:
        super().__init__(data, codec)
        width, spelling = codec.places.shape[1], codec.spelling
        self.can_be_graphed = can_be_graphed
        self.out = nn.Linear(width, spelling.symbols)
        self.eos = nn.Parameter(torch.randn(width))
        self.encoder = new_encoder()
        self.previous = nn.Embedding(spelling.symbols + 1, width)
        self.answer_places = nn.Parameter(torch.randn(spelling.z_places, width))
        self.decoder = new_decoder()
        self.norm = nn.LayerNorm(width, elementwise_affine=False)

    def _encode(self, x: Tensor, y: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last states, and the number of each token's example. EOS counts as one."""
        codec, shots = self.codec, x.shape[1]
        whole, part = codec.tokens_per_point, codec.operand_tokens
        context = codec.embed_examples(x, codec.spelling.spell_z(y), whole)
        asked = codec.embed_examples(queries, None, part)
        h = self.embedding(torch.cat([context, self.eos.expand(len(x), 1, -1), asked], 1))
        counts = (0, shots, whole), (shots, 1, 1), (shots + 1, queries.shape[1], part)
        examples = torch.cat([codec.example_numbers(*count) for count in counts])
        bias = attention_bias(examples, examples, shots + 1, codec.head_count)
        if whole == 1:  # a token's own example is then only itself
            bias = bias.clamp_max(0)
        return self.norm(self.encoder(h, Biased(bias))), examples

    def _embed_answers(self, written: Tensor) -> Tensor:
        """Give each place of z the symbol before it. Returns [batch, queries × places, width]."""
        before = F.pad(written, (1, -1), value=self.codec.spelling.symbols)
        return (self.previous(before) + self.answer_places).flatten(1, 2)

    def _logits(self, written: Tensor, encoded: Tensor, examples: Tensor, shots: int) -> Tensor:
        """Predict each of the symbols `written` [batch, queries, places] from those before it."""
        answers = self.codec.example_numbers(shots + 1, *written.shape[1:])
        own = causal(attention_bias(answers, answers, 0, self.codec.head_count))
        across = attention_bias(answers, examples, shots + 1, self.codec.head_count)
        h = self.decoder(self._embed_answers(written), Biased(own), Biased(across, encoded))
        return self.out(self.norm(h)).unflatten(1, written.shape[1:])

    def query_outputs(self, x: Tensor, y: Tensor, queries: Tensor, written: Tensor) -> Tensor:
        return self._logits(written, *self._encode(x, y, queries), x.shape[1])

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        self.codec.check(x, y, queries)
        encoded, examples = self._encode(x, y, queries)  # once, for all the symbols

        def logits(_queries: Tensor, written: Tensor) -> Tensor:
            return self._logits(written, encoded, examples, x.shape[1])

        return self.codec.generate(logits, queries)

    def losses(self, prompts: Points, loss: TargetLoss | None = None) -> Tensor:
        symbols = self.codec.spelling.spell_z(prompts.targets)
        logits = self.query_outputs(*prompts.inputs, symbols)
        return (loss or self.codec.labels.loss)(logits.float(), symbols).flatten(1).mean(1)

    def run_once(self, prompts: Points) -> Tensor:
        return self.query_outputs(*prompts.inputs, self.codec.spelling.spell_z(prompts.targets))

    def states(self, prompts: Points) -> States:
        """Add the state `decoder`, at the token that predicts z's first symbol."""
        sites = self.encoder.residual_sites("encoder"), self.decoder.residual_sites("decoder")
        activations = self.activations({*sites[0].values(), *sites[1].values()}, prompts)
        encoder, decoder = ([activations[site] for site in some.values()] for some in sites)
        decoder[0] = self._embed_answers(self.codec.spelling.spell_z(prompts.targets))
        encoder[-1], decoder[-1] = self.norm(encoder[-1]), self.norm(decoder[-1])
        eos = prompts.context_length * self.codec.tokens_per_point
        return {
            "eos": {layer: h[:, eos] for layer, h in enumerate(encoder)},
            "mean": {layer: h.mean(1) for layer, h in enumerate(encoder)},
            "decoder": {layer: h[:, 0] for layer, h in enumerate(decoder)},
        }

    def places(self, points: int) -> list[Place]:
        eos = points * self.codec.tokens_per_point
        spans = {"context": slice(eos), "eos": slice(eos, eos + 1), "queries": slice(eos + 1, None)}
        return places_in(self.encoder.residual_sites("encoder"), **spans)

    def decoder_places(self) -> list[Place]:
        sites = {"cross-attention": "cross.heads", "decoder": "residual"}
        return [
            Place(index + 1, tokens, f"decoder.{index}.{site}", slice(None))
            for index in range(self.decoder.depth)
            for tokens, site in sites.items()
        ]
