"""Judging a study's claims by their rules: on the trained models, and on their ideal learners."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from icl_lab.analyses.capabilities import joint_metrics, made_predictors
from icl_lab.analyses.rows import ResultRow
from icl_lab.errors import located
from icl_lab.statistics import rules
from icl_lab.statistics.intervals import ALPHA
from icl_lab.studies.evidence import Evidence, gather_evidence
from icl_lab.studies.filters import Where, value_matches
from icl_lab.studies.plan import Member, Plan

MIN_SEEDS = rules.LOOKS[0].seeds


@dataclass(frozen=True)
class Verdict:
    """The judgement of one variant of a claim, with its evidence."""

    claim: str
    variant: str
    evidence: list[Evidence]
    runs: frozenset[str] = frozenset()  # the trained runs that its tests rest on
    lacking: tuple[str, ...] = ()  # their models that have no results
    seeds_wanted: int = 0  # under `--seeds auto`, the seeds of the next look, if one is due

    @property
    def tests(self) -> list[Evidence]:
        return [evidence for evidence in self.evidence if evidence.rule]

    @property
    def seeds(self) -> int:
        """The fewest seeds behind any test that rests on trained models, or 0 if none does."""
        return min((test.seeds for test in self.tests if test.seeds), default=0)

    @property
    def obstacles(self) -> list[str]:
        """The reasons why the verdict is inconclusive, whatever its tests say."""
        obstacles = in_words({flag for test in self.tests for flag in test.flags})
        if not all(test.is_measured for test in self.tests):
            obstacles.append("some of its tests have no results")
        elif self.lacking:  # the seeds that diverge are the worst, so the rest are no fair sample
            obstacles.append(f"it lacks the results of {'; '.join(self.lacking)}")
        if 0 < self.seeds < MIN_SEEDS:
            if any(test.has_related_seeds for test in self.tests):
                obstacles.append("models that come from one parent count as one seed")
            plural = "s" * (self.seeds != 1)
            obstacles.append(f"it has {self.seeds} seed{plural} of the {MIN_SEEDS} that it needs")
        return obstacles

    @property
    def by_tests_alone(self) -> str:
        """The verdict that the tests would give if there were no `obstacles`."""
        return rules.verdict([test.outcome for test in self.tests])

    @property
    def verdict(self) -> str:
        return rules.INCONCLUSIVE if self.obstacles else self.by_tests_alone


def in_words(flags: Collection[tuple[str, str]]) -> list[str]:
    """Word pairs of a predictor and its flag, as one phrase for each flag."""
    phrases = []
    for flag in sorted({flag for _, flag in flags}):
        names = sorted(name for name, of_name in flags if of_name == flag)
        phrases.append(f"{names[0] if len(names) == 1 else 'each of ' + ', '.join(names)} {flag}")
    return phrases


def judge(plan: Plan, results: pd.DataFrame) -> Iterator[Verdict]:
    """Judge each variant of each claim. `results` are those of `measure`, a row for each seed."""
    for name, claim in plan.claims.items():
        for variant in claim.variants:
            with located(f"claims.{name}"):
                verdict = _judge_variant(plan, results, name, variant)
            yield verdict


def _judge_variant(plan: Plan, results: pd.DataFrame, name: str, variant: str) -> Verdict:
    picked = list(_models_picked(plan, name, variant))
    runs = frozenset(member.name for _, member in picked)
    scored = set(results[["experiment", "predictor", "seed"]].itertuples(index=False, name=None))

    def on_seeds(seeds: Collection[int], alpha: float) -> Verdict:
        rows = results[results["seed"].isna() | results["seed"].isin(seeds)]
        lacking = dict.fromkeys(
            member.label
            for experiment, member in picked
            if member.config.seed in seeds
            and (experiment, member.name, member.config.seed) not in scored
        )
        evidence = gather_evidence(rows, plan.claims[name], variant, alpha)
        return Verdict(name, variant, evidence, runs, tuple(lacking))

    if not (plan.adds_seeds and runs):
        return on_seeds({member.config.seed for member in plan.models}, ALPHA)

    # A verdict stands at the look that gave it, though other claims may add seeds to its runs.
    seeds, (first, *later) = _seeds_in_common(plan, runs), rules.LOOKS
    verdict = on_seeds(seeds[: first.seeds], first.alpha)
    for look in later:
        if verdict.obstacles or verdict.verdict != rules.INCONCLUSIVE:
            break
        if len(seeds) < look.seeds:
            return replace(verdict, seeds_wanted=look.seeds if runs <= set(plan.repeatable) else 0)
        verdict = on_seeds(seeds[: look.seeds], look.alpha)
    return verdict


def _seeds_in_common(plan: Plan, runs: Collection[str]) -> list[int]:
    """Return the seeds that all the `runs` have, in the order in which they were added."""
    of_runs = [[m.config.seed for m in plan.models if m.name == run] for run in sorted(runs)]
    in_order = dict.fromkeys(seed for seeds in of_runs for seed in seeds)
    return [seed for seed in in_order if all(seed in seeds for seeds in of_runs)]


def runs_judged(plan: Plan, name: str, variant: str) -> frozenset[str]:
    """Return the trained runs that a variant's tests pick. This follows from the plan, and so holds
    for runs that have no results yet. Controls decide nothing, and do not count."""
    return frozenset(member.name for _, member in _models_picked(plan, name, variant))


def experiments_judged(plan: Plan, name: str, variant: str) -> list[str]:
    """Return the experiments in which a variant's tests pick a trained model."""
    return list(dict.fromkeys(experiment for experiment, _ in _models_picked(plan, name, variant)))


def _models_picked(plan: Plan, name: str, variant: str) -> Iterator[tuple[str, Member]]:
    claim = plan.claims[name]
    sides = [side for test in claim.tests.values() for side in claim.sides(test, variant)]
    blank = {"reference_for": None} | dict.fromkeys(plan.swept_keys)
    for experiment, member in plan.tests():
        rows = _rows_resting_on(plan, experiment, member)
        of_experiment = blank | {"experiment": experiment}
        if any(_may_pick(side, of_experiment | row) for row in rows for side in sides):
            evaluation = plan.evaluation(experiment, member)
            if evaluation.analysis.metric_names(evaluation.task) != []:  # not pictures alone
                yield experiment, member


def _rows_resting_on(plan: Plan, experiment: str, member: Member) -> Iterator[ResultRow]:
    """Yield the known columns of the results that a model has a part in: its own, those of a
    predictor that is made of it, such as Mix, and its rivals' in a contest."""
    analysis = plan.analyses[experiment]
    made = [name for name, runs in made_predictors(analysis).items() if member.name in runs]
    yield from (member.swept | {"predictor": name} for name in [member.name, *made])
    for metric, runs in joint_metrics(analysis).items():
        rivals = (
            [rival for rival in plan.members if rival.name in runs] if member.name in runs else []
        )
        yield from (rival.swept | {"predictor": rival.name, "metric": metric} for rival in rivals)


def _may_pick(side: Where, columns: Mapping[str, object]) -> bool:
    """Return whether a row with these `columns` could match the filter `side`, whatever its other
    columns are."""
    known = {key.casefold(): value for key, value in columns.items()}
    return all(
        value_matches(known[k.casefold()], wanted)
        for k, wanted in side.items()
        if k.casefold() in known
    )


def judge_ideal_learners(
    plan: Plan, ideal_results: pd.DataFrame, verdict: Verdict
) -> Verdict | None:
    """Judge a verdict's tests on its runs' ideal learners, or return None where they have none.

    An ideal learner has no seed, so there is one look, at 95%. Read the answer from
    `by_tests_alone`: a test without a result leaves it open, unless another test fails.
    """
    if any(one.config.train.has_plugin_loss for one in plan.models if one.name in verdict.runs):
        return None
    claim = plan.claims[verdict.claim].model_copy(update={"controls": {}})
    evidence = gather_evidence(ideal_results, claim, verdict.variant, ALPHA)
    on_models = {test.name for test in verdict.tests if test.seeds}
    if not any(test.is_measured and test.name in on_models for test in evidence):
        return None
    # A value of `each` at which no ideal learner answers would otherwise pass unseen.
    taken = {(test.name, test.at) for test in evidence}
    untaken = (t for t in verdict.tests if t.is_measured and (t.name, t.at) not in taken)
    evidence += [Evidence(test.name, test.at, test.rule) for test in untaken]
    return Verdict(verdict.claim, verdict.variant, evidence)
