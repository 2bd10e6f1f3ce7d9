"""How an example's symbols become tokens. A token may hold several, each in its own slot.
And which tokens may see which."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.tasks.arithmetic.models.spelling import Spelling

COLUMNS_BEHIND = 2  # enough to tell a carry from
OWN_EXAMPLE_BIAS = 4.0


def slot_table(layout: str, variables: int, spelling: Spelling) -> Tensor:
    """[tokens, slots]: indices into the operands' symbols, then z's, then one blank.

    But for `examples`, a symbol of z first appears in the token after the one that predicts it.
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


class Tokens(nn.Module):
    """Embeds examples. A token knows its place in its example, but not its example's place."""

    table: Tensor

    def __init__(self, layout: str, variables: int, spelling: Spelling, width: int) -> None:
        super().__init__()
        self.spelling = spelling
        self.register_buffer("table", slot_table(layout, variables, spelling), persistent=False)
        count, slots = self.table.shape
        self.symbols = nn.Parameter(
            torch.randn(slots * (spelling.symbols + 1), width) * slots**-0.5
        )
        self.places = nn.Parameter(torch.randn(count, width) * 0.5)
        # How many of the first tokens it takes to hold the operands.
        self.operand_tokens = int((self.table < variables * spelling.operand_places).any(1).sum())

    def __len__(self) -> int:
        return len(self.table)

    def forward(self, operands: Tensor, z_symbols: Tensor | None, count: int) -> Tensor:
        """The first `count` tokens of each example: [batch, examples × count, width]."""
        spelling = self.spelling
        known = spelling.spell(operands, spelling.operand_places).flatten(2)
        if z_symbols is not None:
            known = torch.cat([known, z_symbols], -1)
        row = F.pad(known, (0, spelling.z_places + 1), value=spelling.symbols)
        # As a product with one-hot rows, whose backward pass is faster than a lookup's.
        chosen = F.one_hot(row[..., self.table[:count]], spelling.symbols + 1).flatten(-2)
        return (chosen.to(self.symbols.dtype) @ self.symbols + self.places[:count]).flatten(1, 2)


def attention_bias(examples: Tensor, seen: Tensor, shared: int, heads: int) -> Tensor:
    """[1, heads, tokens, seen tokens], from the number of the example that each token is in.

    The first `shared` examples are the context, which all tokens see. Each later one is a query,
    which only its own tokens see. Half of the heads lean towards a token's own example, which is
    all that a model is told of where examples begin and end.
    """
    is_own = examples[:, None] == seen
    leans = (torch.arange(heads, device=seen.device) < heads / 2)[:, None, None]
    bias = torch.where(is_own | (seen < shared), OWN_EXAMPLE_BIAS * (leans & is_own), -torch.inf)
    return bias[None]


def causal(bias: Tensor) -> Tensor:
    return bias + bias.new_full(bias.shape[-2:], -torch.inf).triu(1)
