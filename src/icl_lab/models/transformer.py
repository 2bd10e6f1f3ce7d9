"""The built-in networks' common part, and the causal model of every task."""

import torch
from torch import Tensor, nn

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import UNSCORED, Prompts
from icl_lab.core.task import Task
from icl_lab.models.backbone import Backbone
from icl_lab.models.codec import Codec
from icl_lab.models.network import Network, TargetLoss
from icl_lab.models.sites import NamedSites, Place, Site, SiteInLoop, places_in, sites


class Transformer(Network):
    """A network of blocks, which leaves all that depends on the kind of prompt to its codec."""

    layers: Backbone

    def __init__(self, task: Task, codec: Codec) -> None:
        super().__init__(task)
        self.codec = codec
        self.embedding = Site()  # [batch, tokens, width]
        self.longest_context, self.answer_tokens = codec.longest_context, codec.answer_tokens

    def check_prompt(self, *inputs: Tensor) -> None:
        self.codec.check(*inputs)

    def answer(self, *inputs: Tensor) -> Answers:
        return self.codec.decode(self(*inputs))

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        codec, room = self.codec, self.tokens_in_pass()
        queries = max(1, min(queries, codec.queries_in_pass or room))
        tokens = points * codec.tokens_per_point + queries * codec.tokens_per_query
        return max(1, room // tokens), queries

    def named_sites(self) -> NamedSites:
        named: dict[str, Site | SiteInLoop] = {}
        for name, part in self.named_children():
            named |= part.named_sites(name) if isinstance(part, Backbone) else sites(part, name)
        spelling = self.codec.mixer_in_site_names
        return {path.replace(".mixer.", spelling): site for path, site in named.items()}

    def places(self, points: int) -> list[Place]:
        return places_in(self.layers.residual_sites("layers"), **self.codec.spans(points))

    def hidden_matrices(self) -> list[nn.Parameter]:
        backbones = [part for part in self.children() if isinstance(part, Backbone)]
        return [matrix for backbone in backbones for matrix in backbone.hidden_matrices()]


class CausalTransformer(Transformer):
    """A decoder-only model: embedding, positions, blocks, a norm and an output layer.

    `forward` takes a prompt's inputs. It makes one pass or, to write a number, one for each digit.
    """

    def __init__(
        self,
        task: Task,
        codec: Codec,
        positions: nn.Embedding | None,
        layers: Backbone,
        out: nn.Linear,
        affine_norm: bool = False,
        can_be_graphed: bool = False,
    ) -> None:
        """Assemble the model from parts that its settings have built, and so initialised."""
        super().__init__(task, codec)
        self.positions, self.layers = positions, layers
        self.norm = nn.LayerNorm(out.in_features, elementwise_affine=affine_norm)
        self.out, self.can_be_graphed = out, can_be_graphed

    def answering_states(self, *inputs: Tensor) -> Tensor:
        """Make one pass. Returns the states that answer, [batch, points + queries, ..., width]."""
        h, structure = self.codec.embed(*inputs)  # [batch, tokens, width]
        if self.positions is not None:
            h = h + self.positions(structure.positions(h.shape[1], h.device))
        h = self.layers(self.embedding(h), structure)
        return self.codec.answering(self.norm(h), structure)

    def query_outputs(self, *inputs: Tensor) -> Tensor:
        """Make one pass, and return the outputs of the queries alone."""
        states = _last(self.answering_states(*inputs), inputs[-1].shape[1])
        return self._outputs(states)

    def forward(self, *inputs: Tensor) -> Tensor:
        self.codec.check(*inputs)
        return self.codec.generate(self.query_outputs, *inputs)

    def losses(self, prompts: Prompts, loss: TargetLoss | None = None) -> Tensor:
        is_tasks_loss, loss = loss is None, loss or self.codec.labels.loss
        inputs, targets = self.codec.teacher_forced(prompts)
        states = _last(self.answering_states(*inputs), targets.shape[1])
        if not self.codec.has_unscored_targets:
            return loss(self._outputs(states).float(), targets).flatten(1).mean(1)
        is_scored = targets != UNSCORED
        if is_tasks_loss and self.codec.has_few_logits and not states.is_cpu:
            # Picking the scored tokens out would wait for the device.
            losses = loss(self._outputs(states).float(), targets.clamp_min(0)).where(is_scored, 0)
        else:  # only the scored tokens get logits, which with a large vocabulary take most time
            scored = loss(self._outputs(states[is_scored]).float(), targets[is_scored])
            losses = scored.new_zeros(targets.shape).index_put((is_scored,), scored)
        return losses.sum(1) / is_scored.sum(1)

    def _outputs(self, states: Tensor) -> Tensor:
        return self.out(states).squeeze(-1)

    def run_once(self, prompts: Prompts) -> Tensor:
        self.codec.check(*prompts.inputs)
        return self.query_outputs(*self.codec.teacher_forced(prompts)[0])

    def residual_stream(self, prompts: Prompts) -> dict[int, Tensor]:
        stream, last = super().residual_stream(prompts), self.layers.depth
        return stream | {last: self.norm(stream[last])} if self.codec.probes_after_norm else stream


def _last(states: Tensor, count: int) -> Tensor:
    return states[:, states.shape[1] - count :]


def position_embedding(count: int, width: int, init: str) -> nn.Embedding:
    """Make learned positions. Between sinusoids, a step back is one linear map at every place."""
    embedding = nn.Embedding(count, width)
    if init == "random":
        nn.init.normal_(embedding.weight, std=0.02)
    else:
        waves = (width + 1) // 2
        angles = torch.arange(count)[:, None] * 3 * 100 ** (-torch.arange(waves) / waves)
        embedding.weight.data = 0.3 * torch.cat([angles.sin(), angles.cos()], 1)[:, :width].clone()
    return embedding
