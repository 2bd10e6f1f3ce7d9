"""The field's usual recipe, with none of this package's training code: Hugging Face's GPT-2 over
interleaved tokens, and Adam at a constant rate on batches of 64, in fp32."""

from abc import ABC, abstractmethod
from importlib.util import find_spec

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.prompts import Points
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig

# The same recipe as a run of ours, which takes the same steps, only sooner.
AS_RUN = {"model": {"kind": "gpt2"}, "train": {"recipe": "usual"}}
QUERIES_IN_PASS = 50


def check_installed() -> None:
    if not find_spec("transformers"):
        raise InputError("the usual recipe needs transformers: install icl-lab's hf extra")


class PeerModel(nn.Module, ABC):
    """A GPT-2 with its optimiser, as the field's code trains it on points."""

    def __init__(self, config: RunConfig, device: str) -> None:
        super().__init__()
        self.device, shape = torch.device(device), config.model.model_dump()
        width, tokens = shape["width"], 2 * (config.data.context_points + 1)
        self.x_in, self.y_in = nn.Linear(config.data.x_space.dim, width), nn.Linear(1, width)
        self.body = self.new_body(tokens, width, shape["layers"], shape["heads"])
        self.out = nn.Linear(width, 1)
        self.adam = torch.optim.Adam(self.to(device).parameters(), config.train.lr)

    @abstractmethod
    def new_body(self, tokens: int, width: int, layers: int, heads: int) -> nn.Module: ...

    @abstractmethod
    def last_states(self, tokens: Tensor) -> Tensor:
        """Pass embedded tokens [batch, tokens, width] through the body."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """Return a logit for each point, from the points before it."""
        tokens = torch.stack([self.x_in(x), self.y_in(y[..., None])], 2).flatten(1, 2)
        return self.out(self.last_states(tokens)[:, ::2])[..., 0]

    def advance(self, prompts: Points) -> float:
        """Take one optimiser step, and return the loss."""
        x = torch.cat([prompts.x, prompts.queries], 1).to(self.device)
        y = torch.cat([prompts.y, prompts.targets], 1).to(self.device)
        loss = F.binary_cross_entropy_with_logits(self(x, y), y)
        self.adam.zero_grad()
        torch.autograd.backward(loss)
        self.adam.step()
        return loss.item()

    @torch.no_grad()
    def answer(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """Return the queries' logits after one context, which has no batch axis. Each query ends a
        prompt of its own."""
        logits = []
        for some in queries.split(QUERIES_IN_PASS):
            xs = torch.cat([x.expand(len(some), -1, -1), some[:, None]], 1).to(self.device)
            ys = F.pad(y, (0, 1)).expand(len(some), -1).to(self.device)
            logits.append(self(xs, ys)[:, -1].cpu())
        return torch.cat(logits)


class UsualModel(PeerModel):
    """Hugging Face's GPT-2."""

    def new_body(self, tokens: int, width: int, layers: int, heads: int) -> nn.Module:
        from transformers import GPT2Config, GPT2Model

        config = GPT2Config(
            n_positions=tokens,
            n_embd=width,
            n_layer=layers,
            n_head=heads,
            vocab_size=1,
            bos_token_id=0,
            eos_token_id=0,
            resid_pdrop=0,
            embd_pdrop=0,
            attn_pdrop=0,
            use_cache=False,
        )
        return GPT2Model(config)

    def last_states(self, tokens: Tensor) -> Tensor:
        return self.body(inputs_embeds=tokens).last_hidden_state
