"""A user's own task of tokens: a class with a vocabulary, which draws one sequence at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from icl_lab.config.settings import raw_value
from icl_lab.core.arrays import as_float64
from icl_lab.core.metrics import ACCURACY, LOG_LOSS
from icl_lab.core.prompts import UNSCORED, Sequences
from icl_lab.core.spaces import MAX_TOKENS, Tokens
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import CEILING, IDEAL, ReferencePredictor, Suite, SuiteSpec
from icl_lab.errors import InputError
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import TASK, find, is_stored
from icl_lab.points.plugin_class import PluginTask
from icl_lab.tokens.references import UNIFORM, TokenReference, UniformToken
from icl_lab.tokens.task import MAX_VOCABULARY, TokenTask, drawn_batches


def is_of_tokens(section: Any) -> bool:
    """Return whether the unparsed `data` section of a user's task is one of tokens. A stored one is
    read without its plug-in."""
    if is_stored():
        return bool(raw_value(section, "vocabulary"))
    return hasattr(find(TASK, raw_value(section, "kind")).function, "sequence")


class PluginTokenTask(PluginTask, TokenTask):
    """A task of token sequences that a user's class draws."""

    keys_of_class = ("vocabulary", "length", "own_references")
    space_in_names = "_"

    vocabulary: int = 0
    length: int = 0

    def read_sizes(self, instance: Any) -> dict[str, Any]:
        vocabulary = getattr(instance, "vocabulary", None)
        if not (isinstance(vocabulary, int) and 2 <= vocabulary <= MAX_VOCABULARY):
            raise self.refusal(f"has vocabulary {vocabulary!r}: give 2 to {MAX_VOCABULARY:,}")
        tokens, _ = self._sequence(instance, Stream(SHARED_SEED, "shape"))
        return {"vocabulary": vocabulary, "length": len(tokens)}

    @property
    def y_space(self) -> Tokens:
        return Tokens(self.vocabulary)

    @property
    def context_points(self) -> int:
        return 0

    @property
    def prompt_length(self) -> int:
        return self.length

    def _sequence(self, instance: Any, stream: Stream) -> tuple[Tensor, Tensor]:
        """Draw one sequence's tokens and their targets. If the class gives tokens alone, each one's
        target is the next."""
        with users_code(self.plugin.function):
            drawn = instance.sequence(stream.generator)
            if isinstance(drawn, tuple) and len(drawn) == 2:
                tokens = as_float64(drawn[0])
                targets = torch.tensor([UNSCORED if t is None else float(t) for t in drawn[1]])
            else:
                whole = as_float64(drawn)
                tokens, targets = whole[:-1], whole[1:]
        if tokens.ndim != 1 or tokens.shape != targets.shape or len(tokens) > MAX_TOKENS:
            raise self.refusal(
                f"must give a list of up to {MAX_TOKENS:,} tokens, or that and a target for each"
            )
        scored = targets[targets != UNSCORED]
        if not len(scored):
            raise self.refusal("gives a sequence in which nothing is scored")
        used = torch.cat([tokens, scored])
        if len(invalid := used[Tokens(instance.vocabulary).is_invalid(used)]):
            raise self.refusal(
                f"gives the token {invalid[0]:g}, and has a vocabulary of {instance.vocabulary}"
            )
        return tokens.long(), targets.long()

    def sample(self, count: int, stream: Stream) -> Sequences:
        instance = self.instance()
        rows = [self._sequence(instance, stream) for _ in range(count)]
        if lengths := {len(tokens) for tokens, _ in rows} - {self.length}:
            raise self.refusal(
                f"gives sequences of {self.length} and of {min(lengths)} tokens to answer: "
                "pad them to one length, with None as the padding's targets"
            )
        tokens, targets = map(torch.stack, zip(*rows, strict=True))
        return Sequences.split(tokens, targets, context=0)

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        batches = partial(drawn_batches, self.sample, spec.name, spec.contexts, self.vocabulary)
        ceiling = _PluginTokenReference(self, CEILING) if CEILING in self.own_references else None
        conditions, metrics = {"family": self.kind}, (LOG_LOSS, ACCURACY)
        yield Suite(conditions, batches, metrics, ceiling, key=self, fixed_queries=self.length)

    def references(self) -> Mapping[str, ReferencePredictor]:
        """Return the uniform guess and the class's own references. Its ceiling is the ideal learner
        too, since the tests are of the training distribution."""
        own = {
            IDEAL if n == CEILING else n: _PluginTokenReference(self, n)
            for n in self.own_references
        }
        return {UNIFORM: UniformToken(self.vocabulary), **own}

    @property
    def usual_references(self) -> tuple[str, ...]:
        return tuple(self.references())


@dataclass(frozen=True)
class _PluginTokenReference(TokenReference):
    task: PluginTokenTask
    name: str

    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        function = self.task.functions()[self.name]
        probabilities = torch.empty(*tokens.shape, self.task.vocabulary, dtype=torch.float64)
        for row in range(len(tokens) if tokens.numel() else 0):
            with users_code(function):
                given = as_float64(function(tokens[row].numpy().copy()))
            if given.shape != probabilities.shape[1:]:
                raise self._refusal(
                    f"gives shape {list(given.shape)}, not {list(probabilities.shape[1:])}"
                )
            if not ((given >= 0).all() and ((given.sum(-1) - 1).abs() < 1e-3).all()):
                raise self._refusal("must give probabilities that add up to 1 after each token")
            probabilities[row] = given
        return probabilities[:, first:]

    def check(self) -> None:
        """Refuse a reference that looks ahead. It is handed a whole sequence, so it could read its
        answers there and score too well."""
        tokens = self.task.sample(4, Stream(SHARED_SEED, "look ahead")).tokens
        whole = self.probabilities(tokens, 0)
        for length in {max(1, self.task.length * quarter // 4) for quarter in (1, 2, 3)}:
            if not torch.allclose(
                self.probabilities(tokens[:, :length], 0), whole[:, :length], atol=1e-5
            ):
                raise self._refusal("looks ahead: its answers change with the tokens after them")

    def _refusal(self, cause: str) -> InputError:
        return self.task.refusal(f"has the reference {self.name}, which {cause}")
