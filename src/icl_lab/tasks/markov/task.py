"""Markov chains as a task: its suites, its metric and its references."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.metrics import Metric
from icl_lab.core.prompts import Prompts, Sequences
from icl_lab.core.suites import IDEAL, ReferencePredictor, Suite, SuiteSpec
from icl_lab.statistics.intervals import POSITIVE
from icl_lab.tasks.markov.chains import histories_in
from icl_lab.tasks.markov.data import MarkovData
from icl_lab.tasks.markov.references import NGrams, Retrieval
from icl_lab.tasks.markov.stationary_bayes import StationaryBayes
from icl_lab.tokens.references import UNIFORM, UniformToken
from icl_lab.tokens.task import drawn_batches

N_GRAM_NAMES = {0: "unigram", 1: "bigram", 2: "trigram"}  # by order


class MarkovTask(MarkovData):
    """Tokens of a Markov chain, with a new chain in each sequence."""

    kind: Literal["markov"] = "markov"

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        kl = Metric("kl", POSITIVE, "nats", higher_is_better=False, decimals=4, score=self._kl)
        length = self.length if spec.points is None else spec.points + 1
        splits = {"pool": self.pool, "new chains": None} if self.pool else {"new chains": None}
        for split, pool in splits.items():
            tested = self.model_copy(update={"length": length, "pool": pool})
            batches = partial(drawn_batches, tested.sample, f"{spec.name}/{split}", spec.contexts)
            yield Suite(
                {"split": split},
                batches,
                (kl,),
                tested.bayes(),
                key=tested,
                fixed_queries=1,
                is_shifted=pool != self.pool,
            )

    def _kl(self, prompts: Prompts, answers: Answers) -> Tensor:
        """Return the KL divergence from the true distribution of the next token to the predicted
        one, [batch]."""
        assert isinstance(prompts, Sequences)
        assert prompts.parameters is not None
        assert answers.logits is not None
        table = self.chains_of(prompts.parameters).table(prompts.context_length + 1)
        last_history = histories_in(prompts.tokens, self.states, self.order)[:, -1]
        truth = table[torch.arange(len(table)), last_history]
        predicted = answers.logits[:, -1].double().log_softmax(-1)
        return (truth * (truth.log() - predicted)).sum(-1).clamp_min(0)

    def donors_for(self, recipients: Sequences, others: Sequences) -> Sequences:
        """Return other chains' sequences, made to end in the recipients' last `order` tokens."""
        tokens = torch.cat(
            [others.tokens[:, : -self.order], recipients.tokens[:, -self.order :]], 1
        )
        return others.with_tensors(context=tokens[:, :-1], queries=tokens[:, -1:])

    def bayes(self) -> ReferencePredictor:
        if self.pool:
            return Retrieval(self)
        return NGrams(self, self.order) if self.start == "uniform" else StationaryBayes(self)

    def references(self) -> Mapping[str, ReferencePredictor]:
        references = {IDEAL: self.bayes(), UNIFORM: UniformToken(self.states)}
        for order in range(self.order + 1):
            references[N_GRAM_NAMES.get(order, f"{order + 1}-gram")] = NGrams(self, order)
        if self.pool:
            references["retrieval"] = Retrieval(self)
            references["unigram_retrieval"] = Retrieval(self, by_unigrams=True)
        return references

    @property
    def usual_references(self) -> tuple[str, ...]:
        """Every reference but the ideal learner, which is one of the others or, with a stationary
        start, very near one."""
        return tuple(name for name in self.references() if name != IDEAL)
