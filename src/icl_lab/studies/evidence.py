"""Measuring the comparisons of a claim: picking their results, and pairing them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from icl_lab.core.metrics import Metric
from icl_lab.errors import InputError, located
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import ALPHA, Estimate
from icl_lab.statistics.rules import Rule
from icl_lab.studies.claims import Claim, Comparison
from icl_lab.studies.filters import Where, pick, value_matches

UNMEASURED = Metric("")
NO_ESTIMATE = Estimate.undefined(0)


@dataclass(frozen=True)
class Evidence:
    """The measurement of one comparison, at one value of its `each` columns."""

    name: str
    at: str
    rule: Rule | None  # a control has none
    estimate: Estimate = NO_ESTIMATE  # with its 95% interval
    deciding: Estimate = NO_ESTIMATE  # with the interval that its rule judges
    alpha: float = ALPHA  # of that interval
    metric: Metric = UNMEASURED
    is_difference: bool = False
    seeds: int = 0  # the independent ones. References alone have none
    has_related_seeds: bool = False
    flags: frozenset[tuple[str, str]] = frozenset()  # a predictor, and what is wrong with it

    @property
    def is_measured(self) -> bool:
        return self.metric != UNMEASURED

    @property
    def outcome(self) -> str:
        return self.rule.outcome(self.deciding) if self.rule else ""


def gather_evidence(
    results: pd.DataFrame, claim: Claim, variant: str, alpha: float
) -> list[Evidence]:
    """Measure every test and control of one variant, and judge the tests at the level `alpha`."""
    picked = list(_picked(results, claim, variant))
    tests = sum(blank.rule is not None for blank, _ in picked)
    evidence = []
    for blank, sides in picked:
        with located(blank.name):
            paired = _Paired.of(sides)
            evidence.append(_measured(blank, paired, alpha, tests) if paired else blank)
    return evidence


def _picked(
    results: pd.DataFrame, claim: Claim, variant: str
) -> Iterator[tuple[Evidence, list[pd.DataFrame]]]:
    """Yield each comparison at each value of its `each`, not yet measured, with the rows of its one
    or two sides."""
    for name, comparison in claim.comparisons():
        rule, wheres = next(iter(comparison.rules), None), claim.sides(comparison, variant)
        sides = [_by_each(pick(results, list(where.items())), comparison) for where in wheres]
        places = list(dict.fromkeys(place for side in sides for place in side))
        for place in places:
            at = ", ".join(map(_shown, comparison.each, place))
            yield Evidence(name, at, rule), [side.get(place, results[:0]) for side in sides]
        if not places or _lacks_a_listed_value(wheres[0], comparison, places):
            yield Evidence(name, "", rule), [results[:0]]


def _shown(key: str, value: object) -> str:
    return value if isinstance(value, str) else f"{key.replace('_', ' ')} {value}"


def _by_each(rows: pd.DataFrame, comparison: Comparison) -> dict[tuple[object, ...], pd.DataFrame]:
    if rows.empty or not set(comparison.each) <= set(rows.columns):
        return {}
    if not comparison.each:
        return {(): rows}
    return dict(iter(rows.groupby(list(comparison.each), sort=False)))


def _lacks_a_listed_value(
    where: Where, comparison: Comparison, places: list[tuple[object, ...]]
) -> bool:
    """Return whether a value that `where` lists has no result. A rule over flips 0.1 and 0.2 must
    not be passed on 0.1 alone."""
    return any(
        not any(value_matches(place[index], value) for place in places)
        for index, key in enumerate(comparison.each)
        if isinstance(wanted := where.get(key), list)
        for value in wanted
    )


@dataclass(frozen=True)
class _Paired:
    """The sides of a comparison, each with a row for every seed that they have in common. A
    reference has no seed: its one row stands against every seed of the other side."""

    sides: list[pd.DataFrame]
    seeds: list[int]
    groups: list[list[int]]  # of rows whose models are not independent of one another

    @classmethod
    def of(cls, sides: list[pd.DataFrame]) -> "_Paired | None":
        """Pair the sides by seed, or return None if one has no result to compare."""
        if any(side["seed"].duplicated().any() for side in sides):
            raise InputError(
                "several results of one seed fit. Narrow what it picks, or give it `each`, and "
                "run again; the runs and scores are kept"
            )
        if any(side.empty for side in sides):
            return None
        seeded = [set(side["seed"]) for side in sides if side["seed"].notna().any()]
        if not seeded:
            return cls(sides, [], [[0]])
        if not (seeds := sorted(set.intersection(*seeded))):
            return None
        sides = [
            side.set_index("seed").loc[seeds]
            if side["seed"].notna().any()
            else side.iloc[[0] * len(seeds)]
            for side in sides
        ]
        of_sides = zip(*(side["origins"] for side in sides), strict=True)
        origins = [frozenset().union(*filter(None, of_seed)) for of_seed in of_sides]
        return cls(sides, seeds, intervals.independent_groups(origins))

    @property
    def metric(self) -> Metric:
        return self.sides[0]["declared"].iloc[0]

    def estimate_at(self, alpha: float) -> Estimate:
        return self._difference(alpha) if len(self.sides) == 2 else self._level(alpha)

    def _level(self, alpha: float) -> Estimate:
        by_seed = [
            intervals.at_level(Estimate(*(row[key] for key in Estimate._fields)), alpha)
            if row["sample"] is None
            else self.metric.mean(row["sample"], alpha)
            for row in self.sides[0].to_dict("records")
        ]
        by_group = [intervals.averaged([by_seed[row] for row in rows]) for rows in self.groups]
        return intervals.across_seeds(by_group, self.metric.bounds, alpha)

    def _difference_of_seeds(self, alpha: float) -> Estimate:
        """Pair results that have one number for each seed, which lies somewhere in its interval."""
        first, second = (side[list(Estimate._fields)].itertuples() for side in self.sides)
        by_seed = [
            Estimate(a.value - b.value, a.ci_low - b.ci_high, a.ci_high - b.ci_low, a.n)
            for a, b in zip(first, second, strict=True)
        ]
        by_group = [intervals.averaged([by_seed[row] for row in rows]) for rows in self.groups]
        return intervals.across_seeds(by_group, self.metric.difference("").bounds, alpha)

    def _difference(self, alpha: float) -> Estimate:
        if self.metric.is_per_seed:
            return self._difference_of_seeds(alpha)
        if any(sample is None for side in self.sides for sample in side["sample"]):
            raise InputError(
                "these results are not means over contexts, so `minus` cannot pair them"
            )
        # [contexts, seeds], on the contexts that both sides have
        first, second = (pd.concat(list(s["sample"]), axis=1, join="inner") for s in self.sides)
        differ_in_size = len(first) != len(second)
        first, second = first.align(second, join="inner", axis=0)
        differences = first.to_numpy(float) - second.to_numpy(float)
        is_one_predictor = len({name for side in self.sides for name in side["predictor"]}) == 1
        if is_one_predictor and differ_in_size and not differences.any():
            raise InputError(
                "one side is a part of the other, so `minus` would pair each context with itself. "
                "Compare two parts that do not overlap, or judge each side on its own"
            )
        by_group = np.stack([differences[:, rows].mean(1) for rows in self.groups])
        bounds, may_tie = self.metric.difference("").bounds, self.metric.may_tie
        return intervals.over_seeds_and_contexts(by_group, bounds, alpha, may_tie=may_tie)


def _measured(blank: Evidence, paired: _Paired, alpha: float, tests: int) -> Evidence:
    rule, metric = blank.rule, paired.metric
    if rule and abs(rule.margin) > 1 and metric.is_fraction:
        raise InputError(
            f"{rule.word} is {rule.margin:g}, but {metric.name} is a fraction: "
            "2 points are 0.02. Mend it and run again; the runs and scores are kept"
        )
    estimate_at = cache(paired.estimate_at)  # the three levels below often coincide
    alpha = rule.deciding_alpha(estimate_at, alpha, tests) if rule else ALPHA
    rows = pd.concat(paired.sides)
    return replace(
        blank,
        estimate=estimate_at(ALPHA),
        deciding=estimate_at(alpha) if rule else NO_ESTIMATE,
        alpha=alpha,
        metric=metric,
        is_difference=len(paired.sides) == 2,
        seeds=len(paired.groups) if paired.seeds else 0,
        has_related_seeds=len(paired.groups) < len(paired.seeds),
        flags=frozenset((who, flag) for who, flag in rows[["predictor", "flag"]].values if flag),
    )
