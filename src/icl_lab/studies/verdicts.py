"""Judging a study's claims by their rules."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from icl_lab.errors import InputError, located
from icl_lab.statistics import intervals, rules
from icl_lab.statistics.intervals import Estimate
from icl_lab.studies.claims import Claim, Comparison
from icl_lab.studies.plan import Plan
from icl_lab.studies.where import Where, fits, pick

MIN_SEEDS = 3


@dataclass(frozen=True)
class Evidence:
    """One comparison, at one value of its `each`."""

    name: str
    at: str
    rule: tuple[str, float] | None  # a control has none
    estimate: Estimate
    metric: str = ""
    is_difference: bool = False
    seeds: int = 0
    runs: frozenset[str] = frozenset()
    flags: frozenset[tuple[str, str]] = frozenset()  # a predictor, and what is wrong with it

    @property
    def is_measured(self) -> bool:
        return bool(self.metric)

    @property
    def outcome(self) -> str:
        return rules.outcome(self.estimate, *self.rule) if self.rule else ""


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
        return found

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
                yield _compare(plan, Evidence(name, at, rule, Estimate.undefined(0)), parts)
        if not places or _lacks_a_listed_value(wheres[0], comparison, places):
            yield Evidence(name, "", rule, Estimate.undefined(0))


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
    if blank.rule and abs(blank.rule[1]) > 1 and intervals.is_fraction(rows[0]["metric"]):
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
        rows[0]["metric"],
        len(sides) == 2,
        len(seeds) if seeded else 0,
        frozenset(runs),
        frozenset((row["predictor"], row["flag"]) for row in rows if row["flag"]),
    )


def _estimate(sides: list[pd.DataFrame]) -> Estimate:
    if len(sides) == 1:
        estimates = [Estimate(*row) for row in sides[0][list(Estimate._fields)].itertuples(False)]
        return intervals.across_seeds(estimates, intervals.bounds_of(sides[0]["metric"].iloc[0]))
    if any(sample is None for side in sides for sample in side["sample"]):
        raise InputError("these results are not means over contexts, so `minus` cannot pair them")
    # [contexts, seeds], on the contexts that both sides have
    first, second = (pd.concat(list(side["sample"]), axis=1, join="inner") for side in sides)
    first, second = first.align(second, join="inner", axis=0)
    differences = first.to_numpy(float) - second.to_numpy(float)
    span = np.ptp(intervals.bounds_of(sides[0]["metric"].iloc[0]))
    return intervals.over_seeds_and_contexts(np.transpose(differences), (-span, span))
