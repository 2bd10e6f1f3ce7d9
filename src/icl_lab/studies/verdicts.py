"""Judging a study's claims by their rules."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from icl_lab.config.names import matches
from icl_lab.core.metrics import Metric
from icl_lab.core.suites import IDEAL
from icl_lab.errors import InputError, located
from icl_lab.statistics import intervals, rules
from icl_lab.statistics.intervals import Estimate
from icl_lab.studies.claims import Claim, Comparison
from icl_lab.studies.plan import Plan
from icl_lab.studies.where import Where, fits, pick

MIN_SEEDS = 3
UNMEASURED = Metric("")


@dataclass(frozen=True)
class Evidence:
    """One comparison, at one value of its `each`."""

    name: str
    at: str
    rule: tuple[str, float] | None  # a control has none
    estimate: Estimate
    metric: Metric = UNMEASURED
    is_difference: bool = False
    seeds: int = 0
    runs: frozenset[str] = frozenset()
    flags: frozenset[tuple[str, str]] = frozenset()  # a predictor, and what is wrong with it
    # For each side: its run, and what it would gain by being as good as its ideal learner.
    ideal_gaps: tuple[tuple[str, float], ...] = ()

    @property
    def is_measured(self) -> bool:
        return self.metric != UNMEASURED

    @property
    def outcome(self) -> str:
        return rules.outcome(self.estimate, *self.rule) if self.rule else ""

    @property
    def rests_on_training(self) -> bool:
        """Whether its outcome would change if some of its models were their ideal learners."""
        if not self.rule or self.outcome == rules.UNCLEAR:
            return False
        moves = [(0, sign * gap) for sign, (_, gap) in zip((1, -1), self.ideal_gaps, strict=False)]
        value, low, high, n = self.estimate
        for move in map(sum, product(*moves)):
            moved = Estimate(value + move, low + move, high + move, n)
            if rules.outcome(moved, *self.rule) != self.outcome:
                return True
        return False


@dataclass(frozen=True)
class Verdict:
    claim: str
    variant: str
    says: str
    evidence: list[Evidence]

    @property
    def tests(self) -> list[Evidence]:
        return [evidence for evidence in self.evidence if evidence.rule]

    @property
    def runs(self) -> set[str]:
        return {run for test in self.tests for run in test.runs}

    @property
    def seeds(self) -> int:
        """The fewest behind any test that rests on trained models, or 0 if none does."""
        return min((test.seeds for test in self.tests if test.runs), default=0)

    @property
    def obstacles(self) -> list[str]:
        """What makes it inconclusive, whatever its tests say."""
        found = in_words({flag for test in self.tests for flag in test.flags})
        if not all(test.is_measured for test in self.tests):
            found.append("some of its tests have no results")
        if self.runs and self.seeds < MIN_SEEDS:
            plural = "s" * (self.seeds != 1)
            found.append(f"it has {self.seeds} seed{plural} of the {MIN_SEEDS} that it needs")
        if reason := self._under_training():
            found.append(reason)
        return found

    def _under_training(self) -> str:
        """If the tests' verdict would not stand without those that rest on training, why."""
        firm = [rules.UNCLEAR if test.rests_on_training else test.outcome for test in self.tests]
        if rules.verdict(firm) == self.by_tests_alone:
            return ""
        deciding = rules.FAILS if self.by_tests_alone == rules.CONTRADICTED else rules.HOLDS
        doubted = [t for t in self.tests if t.rests_on_training and t.outcome == deciding]
        gaps = [(test, run, gap) for test in doubted for run, gap in test.ideal_gaps]
        if unmeasured := [run for _, run, gap in gaps if np.isnan(gap)]:
            return f"{unmeasured[0]} has not been compared with its ideal learner"
        test, run, gap = max(gaps, key=lambda found: abs(found[2]))
        size = f"{abs(gap):.3g}"
        if test.metric.is_fraction:
            size = f"{100 * abs(gap):.1f} points"
        return f"{run} lies {size} from its ideal learner, which could decide it"

    @property
    def by_tests_alone(self) -> str:
        return rules.verdict([test.outcome for test in self.tests])

    @property
    def verdict(self) -> str:
        return rules.INCONCLUSIVE if self.obstacles else self.by_tests_alone


def in_words(flags: Collection[tuple[str, str]]) -> list[str]:
    found = []
    for flag in sorted({flag for _, flag in flags}):
        names = sorted(name for name, one in flags if one == flag)
        found.append(f"{names[0] if len(names) == 1 else 'each of ' + ', '.join(names)} {flag}")
    return found


def judge(plan: Plan, results: pd.DataFrame) -> Iterator[Verdict]:
    """`results` has a row for each seed, with its `sample` and its `flag`."""
    for name, claim in plan.claims.items():
        for variant in claim.variants:
            with located(f"claims.{name}"):
                evidence = list(_evidence(plan, results, claim, variant))
            yield Verdict(name, variant, claim.says, evidence)


def _evidence(plan: Plan, results: pd.DataFrame, claim: Claim, variant: str) -> Iterator[Evidence]:
    for name, comparison in claim.comparisons():
        rule, wheres = next(iter(comparison.rules), None), claim.sides(comparison, variant)
        sides = [_by_each(pick(results, list(where.items())), comparison) for where in wheres]
        places = list(dict.fromkeys(place for side in sides for place in side))
        for place in places:
            at = ", ".join(map(_shown, comparison.each, place))
            with located(name):
                parts = [side.get(place, results[:0]) for side in sides]
                found = _compare(plan, Evidence(name, at, rule, Estimate.undefined(0)), parts)
                if rule and found.is_measured and claim.ideal_learners:
                    gaps = tuple(_ideal_gap(plan, results, claim, part) for part in parts)
                    found = replace(found, ideal_gaps=gaps)
                yield found
        if not places or _lacks_a_listed_value(wheres[0], comparison, places):
            yield Evidence(name, "", rule, Estimate.undefined(0))


def _ideal_gap(
    plan: Plan, results: pd.DataFrame, claim: Claim, side: pd.DataFrame
) -> tuple[str, float]:
    """The run on one side of a test, and its ideal learner's score minus its own."""
    run = side["predictor"].iloc[0]
    places = [where for names, where in claim.ideal_learners.items() if matches(run, names)]
    if not places or run not in {member.name for member in plan.members}:
        return run, 0
    if places[0]:
        side = pick(results, [*places[0].items(), ("predictor", run)])
    if side.empty:
        return run, np.nan
    own = side.iloc[0]
    same_test = ["experiment", "metric", *plan.analyses[own["experiment"]].conditions]
    where = [(key, own[key]) for key in same_test if own.get(key) is not None]
    ideal = pick(results, [*where, ("predictor", IDEAL), ("reference_for", run)])
    if ideal.empty:  # an unknown gap could decide anything
        return run, np.nan
    if side["seed"].duplicated().any():
        raise InputError(f"ideal_learners: several results of one seed of {run} fit")
    return run, _estimate([ideal, side]).value


def _shown(key: str, value: object) -> str:
    return value if isinstance(value, str) else f"{key.replace('_', ' ')} {value}"


def _by_each(rows: pd.DataFrame, comparison: Comparison) -> dict[tuple[object, ...], pd.DataFrame]:
    if rows.empty or not set(comparison.each) <= set(rows.columns):
        return {}
    return (
        dict(iter(rows.groupby(list(comparison.each), sort=False)))
        if comparison.each
        else {(): rows}
    )


def _lacks_a_listed_value(
    where: Where, comparison: Comparison, places: list[tuple[object, ...]]
) -> bool:
    """A rule over flips 0.1 and 0.2 must not be passed on 0.1 alone."""
    return any(
        not any(fits(place[index], one) for place in places)
        for index, key in enumerate(comparison.each)
        if isinstance(wanted := where.get(key), list)
        for one in wanted
    )


def _compare(plan: Plan, blank: Evidence, sides: list[pd.DataFrame]) -> Evidence:
    if any(side["seed"].duplicated().any() for side in sides):
        raise InputError(
            "several results of one seed fit. Narrow what it picks, or give it `each`, and run "
            "again; the runs and scores are kept"
        )
    # A reference has no seed, and stands against every one.
    seeded = [set(side["seed"]) for side in sides if side["seed"].notna().any()]
    seeds = sorted(set.intersection(*seeded)) if seeded else [None]
    if not seeds or any(side.empty for side in sides):
        return blank
    sides = [
        side.set_index("seed").loc[seeds] if side["seed"].notna().any() else side for side in sides
    ]
    rows = [row for side in sides for row in side.to_dict("records")]
    if blank.rule and abs(blank.rule[1]) > 1 and rows[0]["declared"].is_fraction:
        raise InputError(
            f"{blank.rule[0]} is {blank.rule[1]:g}, but {rows[0]['metric']} is a fraction: "
            "2 points are 0.02. Mend it and run again; the runs and scores are kept"
        )
    runs = {
        run
        for row in rows
        if row["reference_for"] is None
        for run in plan.analyses[row["experiment"]].runs_behind(row["predictor"])
    }
    return Evidence(
        blank.name,
        blank.at,
        blank.rule,
        _estimate(sides),
        rows[0]["declared"],
        len(sides) == 2,
        len(seeds) if seeded else 0,
        frozenset(runs),
        frozenset((row["predictor"], row["flag"]) for row in rows if row["flag"]),
    )


def _estimate(sides: list[pd.DataFrame]) -> Estimate:
    if len(sides) == 1:
        estimates = [Estimate(*row) for row in sides[0][list(Estimate._fields)].itertuples(False)]
        return intervals.across_seeds(estimates, sides[0]["declared"].iloc[0].bounds)
    if any(sample is None for side in sides for sample in side["sample"]):
        raise InputError("these results are not means over contexts, so `minus` cannot pair them")
    # [contexts, seeds], on the contexts that both sides have
    first, second = (pd.concat(list(side["sample"]), axis=1, join="inner") for side in sides)
    first, second = first.align(second, join="inner", axis=0)
    differences = first.to_numpy(float) - second.to_numpy(float)
    span = np.ptp(sides[0]["declared"].iloc[0].bounds)
    return intervals.over_seeds_and_contexts(np.transpose(differences), (-span, span))
