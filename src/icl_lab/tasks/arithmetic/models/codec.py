"""The codec of arithmetic: how an example's digits become tokens, and which may see which.

A token may hold several symbols, each in its own slot. A context is encoded once for all its
queries. It never sees them, and they never see one another.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import Inputs, Prompts
from icl_lab.core.spaces import Tokens
from icl_lab.errors import InputError
from icl_lab.models.codec import Codec
from icl_lab.models.mixers.base import Causal
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.models.spelling import Spelling

MAX_CONTEXT = 64
COLUMNS_BEHIND = 2  # enough to tell a carry from
OWN_EXAMPLE_BIAS = 4.0


def slot_table(layout: str, variables: int, spelling: Spelling) -> Tensor:
    """Return which symbol of an example each slot of each token holds, as [tokens, slots]. The
    indices count the operands' symbols, then z's, then one blank.

    Except in the layout `examples`, a symbol of z first appears in the token after the one that
    predicts it.
    """
    places, z_places = spelling.operand_places, spelling.z_places
    blank = variables * places + z_places
    if layout == "examples":
        return torch.arange(blank)[None]
    if layout == "symbols":
        return torch.arange(blank)[:, None]

    def column(start: int, count: int, place: int) -> int:
        return start + place if 0 <= place < count else blank

    wait = 0 if spelling.is_columnwise else places - 1  # z begins once every operand is in
    return torch.tensor(
        [
            [
                column(variable * places, places, token - behind)
                for variable in range(variables)
                for behind in range(COLUMNS_BEHIND + 1)
            ]
            + [
                column(variables * places, z_places, token - wait - behind)
                for behind in range(1, COLUMNS_BEHIND + 1)
            ]
            for token in range(wait + z_places + 1)
        ]
    )


class DigitCodec(Codec):
    """Writes z a symbol at a time. A token knows its place in its example, but not its example's
    place in the prompt."""

    queries_in_pass = 16
    answer_tokens = "eos"  # without an encoder: the token that predicts z's first symbol
    probes_after_norm = True  # as in T5
    mixer_in_site_names = ".attention."  # as in `encoder.0.attention.heads`

    table: Tensor

    def __init__(
        self, data: ArithmeticData, spelling: Spelling, layout: str, width: int, heads: int
    ) -> None:
        super().__init__(Tokens(spelling.symbols), MAX_CONTEXT)
        self.spelling, self.digits, self.head_count = spelling, data.digits, heads
        self.register_buffer(
            "table", slot_table(layout, data.variables, spelling), persistent=False
        )
        tokens, slots = self.table.shape
        self.tokens_per_point = self.tokens_per_query = tokens
        self.symbols = nn.Parameter(
            torch.randn(slots * (spelling.symbols + 1), width) * slots**-0.5
        )
        self.places = nn.Parameter(torch.randn(tokens, width) * 0.5)
        # How many of the first tokens it takes to hold the operands.
        operand_symbols = data.variables * spelling.operand_places
        self.operand_tokens = int((self.table < operand_symbols).any(1).sum())

    def check(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        if x.shape[1] > MAX_CONTEXT:
            raise InputError(
                f"a context of {x.shape[1]} examples is too long: at most {MAX_CONTEXT}"
            )
        operands = 0, 10**self.digits - 1
        for key, numbers, (lowest, highest) in (
            ("x", x, operands),
            ("y", y, self.spelling.z_range),
            ("queries", queries, operands),
        ):
            if len(outside := numbers[(numbers < lowest) | (numbers > highest)]):
                raise InputError(
                    f"{key} has {int(outside[0])}, which is too long for this model or negative: "
                    f"it has room for {lowest} to {highest}"
                )

    def embed_examples(self, operands: Tensor, z_symbols: Tensor | None, count: int) -> Tensor:
        """Return the first `count` tokens of each example: [batch, examples × count, width]."""
        spelling = self.spelling
        known = spelling.spell(operands, spelling.operand_places).flatten(2)
        if z_symbols is not None:
            known = torch.cat([known, z_symbols], -1)
        row = F.pad(known, (0, spelling.z_places + 1), value=spelling.symbols)
        # As a product with one-hot rows, whose backward pass is faster than a lookup's.
        chosen = F.one_hot(row[..., self.table[:count]], spelling.symbols + 1).flatten(-2)
        return (chosen.to(self.symbols.dtype) @ self.symbols + self.places[:count]).flatten(1, 2)

    def example_numbers(self, first: int, examples: int, tokens: int) -> Tensor:
        """Return the number of each token's example, for `examples` of so many `tokens` each."""
        numbers = torch.arange(first, first + examples, device=self.table.device)
        return numbers.repeat_interleave(tokens)

    def embed(
        self, x: Tensor, y: Tensor, queries: Tensor, written: Tensor
    ) -> tuple[Tensor, Causal]:
        """Embed the context and the queries. `written` [batch, queries, places] holds the symbols
        of the queries' z so far."""
        shots, count, whole = x.shape[1], queries.shape[1], self.tokens_per_point
        context = self.embed_examples(x, self.spelling.spell_z(y), whole)
        asked = self.embed_examples(queries, written, whole - 1)  # a last token predicts nothing
        examples = torch.cat(
            [self.example_numbers(0, shots, whole), self.example_numbers(shots, count, whole - 1)]
        )
        bias = causal(attention_bias(examples, examples, shots, self.head_count))
        return torch.cat([context, asked], 1), Causal(count, query_tokens=whole - 1, bias=bias)

    def answering(self, h: Tensor, structure: Causal) -> Tensor:
        """Return the states that predict z's symbols, [batch, examples + queries, places of z,
        width]."""
        context, queries = structure.split(h)
        examples = context.unflatten(1, (-1, self.tokens_per_point))[:, :, :-1]
        return torch.cat([examples, queries], 1)[:, :, -self.spelling.z_places :]

    def teacher_forced(self, prompts: Prompts) -> tuple[Inputs, Tensor]:
        symbols = self.spelling.spell_z(prompts.training_targets)
        return (*prompts.inputs, symbols[:, prompts.context_length :]), symbols

    def generate(self, query_outputs: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Write z greedily. Returns each symbol's logits, [batch, queries, places, symbols]."""
        queries, logits = inputs[-1], []
        written = queries.new_zeros(*queries.shape[:2], self.spelling.z_places)
        for place in range(self.spelling.z_places):
            logits.append(query_outputs(*inputs, written)[:, :, place])
            written[:, :, place] = logits[-1].argmax(-1)
        return torch.stack(logits, 2)

    def decode(self, outputs: Tensor) -> Answers:
        is_broken = outputs.isnan().flatten(2).any(-1).cpu()  # argmax would hide it
        return Answers(self.spelling.read(outputs.argmax(-1)).masked_fill(is_broken, torch.nan))

    def spans(self, points: int) -> dict[str, slice]:
        """Name the groups of tokens in a prompt of one query. The query's later tokens are left
        out, since they hold the answer so far."""
        end = points * self.tokens_per_point
        eos = end + self.tokens_per_point - self.spelling.z_places - 1
        return {"context": slice(end), "eos": slice(eos, eos + 1)}


def attention_bias(examples: Tensor, seen: Tensor, shared: int, heads: int) -> Tensor:
    """Return the bias of attention scores, [1, heads, tokens, seen tokens], from the number of the
    example that each token is in.

    The first `shared` examples are the context, which all tokens see. Each later one is a query,
    which only its own tokens see. Half of the heads lean towards a token's own example, which is
    all that a model is told of where examples begin and end.
    """
    is_own = examples[:, None] == seen
    leans = (torch.arange(heads, device=seen.device) < heads / 2)[:, None, None]
    bias = torch.where(is_own | (seen < shared), OWN_EXAMPLE_BIAS * (leans & is_own), -torch.inf)
    return bias[None]


def causal(bias: Tensor) -> Tensor:
    """Return `bias` with every later token hidden."""
    return bias + bias.new_full(bias.shape[-2:], -torch.inf).triu(1)
