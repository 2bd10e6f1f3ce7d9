"""Can a linear classifier read the task from a model's state? And can a linear regression, fitted
on the training tasks alone, read a value of a that they lack?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import pandas as pd
import torch
from pydantic import Field, field_validator
from torch import Tensor

from icl_lab.analyses.arithmetic import ArithmeticAnalysis
from icl_lab.analyses.logistic import MAX_ITERATIONS, classify
from icl_lab.analyses.references import (
    CEILING,
    RANDOM_WEIGHTS,
    RAW_PROMPT,
    UNTRAINED,
    Ceiling,
    RawPrompt,
)
from icl_lab.analyses.rows import Row, grouped, share_row
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.prompts import Predictor, Prompts
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError, WorkError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.references.enumeration import Enumeration
from icl_lab.runs.config import RunConfig

MAX_TASKS = 2000


class Probe(ArithmeticAnalysis):
    version = 2
    conditions = ("state", "layer", "split")
    usual_references = (CEILING, UNTRAINED, RAW_PROMPT)
    other_references = (RANDOM_WEIGHTS,)
    takes_any_predictor = False

    kind: Literal["probe"] = "probe"
    contexts: int = Field(
        10_000,
        ge=20,
        le=10**6,
        description="Prompts: nine tenths fit the probe, and the rest score it.",
    )
    layers: tuple[int, ...] = Field(
        (-1,), description="0 is the embedding, 1 the first block and -1 the last. Empty means all."
    )
    states: tuple[Literal["eos", "mean", "decoder"], ...] = Field(
        ("eos",),
        min_length=1,
        description="The EOS token's state, the mean over the tokens or, in an `encoder_decoder`, "
        "the decoder's as it starts the answer.",
    )
    shuffled: bool = Field(True, description="Whether to fit a probe to shuffled labels too.")

    @field_validator("states", mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return [str(name).casefold() for name in given] if isinstance(given, list) else given

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        super().check(configs)
        for name, config in configs.items():
            if not 2 <= (count := len(self.tasks_for(self.data_of(config)).members)) <= MAX_TASKS:
                raise InputError(
                    f"a probe needs 2 to {MAX_TASKS:,} tasks, and {name} gives {count}"
                )

    def check_model(self, config: RunConfig) -> None:
        super().check_model(config)
        for state in self.states:
            model = config.model
            depth = model.decoder_depth() if state == "decoder" else model.readable_layers()
            if not depth:
                raise InputError(f"states has {state}, which this kind of model lacks")
            if outside := [layer for layer in self.layers if not -depth - 1 <= layer <= depth]:
                raise InputError(f"layers has {outside[0]}, but the model has {depth} to probe")

    def cost(self, config: RunConfig) -> float:
        fits = (len(self.layers) or 4) * len(self.states) * (1 + self.shuffled)
        classes = len(self.tasks_for(self.data_of(config)).members)
        return self.contexts * (config.prompt_cost(1) + fits * classes * 400 * MAX_ITERATIONS)

    def score(
        self, predictor: Predictor | Ceiling | RawPrompt, data: ArithmeticData
    ) -> pd.DataFrame:
        """A row for each prompt that a probe was not fitted on."""
        over = self.tasks_for(data)
        batches = list(data.test_batches(self.kind, over, self.contexts))
        drawn = [task for p in batches if p.tasks is not None for task in p.tasks.tolist()]
        trained, first = set(data.members), {task[0] for task in data.members}
        table = pd.DataFrame(
            {
                "task": list(map(str, drawn)),
                "a": [task[0] for task in drawn],
                "is_trained": [tuple(task) in trained for task in drawn],
                "is_new_a": [task[0] not in first for task in drawn],
            }
        )
        split = len(table) - len(table) // 10
        fitted, scored = table[:split], table[split:].reset_index(drop=True)
        scored = scored.reset_index(names="context")
        if isinstance(predictor, Ceiling):
            contexts = [context for p in batches for context in zip(p.x, p.y, strict=True)][split:]
            best = (Enumeration(data, over).fitting(*context)[0] for context in contexts)
            return scored.assign(read=[str(task.tolist()) for task in best])
        return pd.concat(
            scored.assign(**where, **read_out(features, fitted, self.shuffled))
            for where, features in self._features(predictor, batches)
        )

    def _features(
        self, predictor: Predictor | RawPrompt, batches: list[Prompts]
    ) -> Iterator[tuple[Row, Tensor]]:
        if isinstance(predictor, RawPrompt):
            yield {}, torch.cat([predictor.features(p.x, p.y, p.queries) for p in batches]).float()
            return
        if not isinstance(predictor, ModelPredictor):
            raise InputError("the probe analysis needs a predictor with states")
        features = defaultdict(list)
        for prompts in batches:
            states = predictor.states(prompts.x, prompts.y, prompts.queries)
            for state in dict.fromkeys(self.states):
                count = states[state].shape[1]
                for layer in sorted({layer % count for layer in self.layers or range(count)}):
                    # Copied, or the slice would keep all the layers alive.
                    features[state, layer].append(states[state][:, layer].clone())
        for (state, layer), parts in features.items():
            yield {"state": state, "layer": layer}, torch.cat(parts).to(predictor.network.device)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, whole in grouped(scores, "state", "layer"):
            trained, held_out = whole[whole["is_trained"]], whole[~whole["is_trained"]]
            for split, part in (("all", whole), ("trained", trained), ("held out", held_out)):
                for metric, column in (("probe", "read"), ("shuffled", "read_shuffled")):
                    if column in part and len(part):
                        is_right = part[column] == part["task"]
                        yield share_row(f"{metric}_accuracy", is_right, split=split, **where)
            # Of the held-out tasks, only those whose a is new ask a regression for anything new.
            for split, part in (("trained", trained), ("held out", whole[whole["is_new_a"]])):
                if "read_a" in part and len(part):
                    is_right = part["read_a"].round() == part["a"]
                    yield share_row("regression_accuracy", is_right, split=split, **where)


def read_out(features: Tensor, fitted: pd.DataFrame, shuffled: bool) -> dict[str, Any]:
    """Fit probes to the first rows, which `fitted` describes, and say what they read in the rest.
    The classifier is the paper's."""
    from sklearn.linear_model import Ridge  # slow to import, and needed only here
    from threadpoolctl import threadpool_limits

    if not features.isfinite().all():
        raise WorkError("the model's states are not finite")
    known, rest = features[: len(fitted)], features[len(fitted) :]
    tasks, is_trained = fitted["task"].to_numpy(), fitted["is_trained"].to_numpy()
    found: dict[str, Any] = {}
    with threadpool_limits(torch.get_num_threads()):
        found["read"], found["converged"] = classify(known, tasks, rest)
        if shuffled:
            order = Stream(SHARED_SEED, "probe/shuffled").permutation(len(tasks)).numpy()
            found["read_shuffled"] = classify(known, tasks[order], rest)[0]
        if is_trained.any():
            line = Ridge().fit(known.cpu().double().numpy()[is_trained], fitted["a"][is_trained])
            found["read_a"] = line.predict(rest.cpu().double().numpy())
    return found
