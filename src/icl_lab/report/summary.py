"""What an experiment found, in plain sentences. One result is said to lie above another only if
their intervals do not overlap."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pandas as pd

from icl_lab.core.metrics import Metric
from icl_lab.core.suites import CEILING
from icl_lab.report import text
from icl_lab.report.findings import DAGGER, Findings
from icl_lab.report.names import Names
from icl_lab.studies.results import NEVER_LEARNED, SOME_NEVER_LEARNED

MOST_FINDINGS, MOST_CASES, MOST_NAMED = 6, 4, 3
RARE = 0.1  # a result on a smaller share of its predictor's contexts sums up nothing
ROUNDING = 1e-9  # an exact solver's error is less, and its digits mean nothing
PHRASES = {  # of a condition's value. Any other is "at KEY VALUE"
    "family": "on {} functions",
    "split": "on {} prompts",
    "shift": "under the shift {}",
    "category": "in the category {}",
    "labels": "with {} labels",
    "flip": "with {:.0%} of the labels flipped",
    "context_points": "after {:,} examples",
    "shots": "after {:,} examples",
    "replaced": "with {} points replaced",
    "pairs": "with {} pairs",
}
SPELLED = {"kl": "KL divergence"}
UNSAID = {("shift", "none"), ("flip", 0)}


@dataclass(frozen=True)
class Case:
    """The main metric under one set of conditions, with each number among them at its largest."""

    conditions: dict[str, Any]
    results: pd.DataFrame  # a row for each predictor

    @property
    def metric(self) -> Metric:
        return self.results["declared"].iloc[0]


@dataclass(frozen=True)
class Finding:
    experiment: str
    says: str
    numbers: str
    cases: list[Case]

    @property
    def has_one_seed(self) -> bool:
        return any(len(seeds) == 1 for case in self.cases for seeds in case.results["seeds"])


def main_results(findings: Findings, experiment: str) -> Iterator[tuple[list[str], pd.DataFrame]]:
    """For each set of conditions that are words: the conditions, and the first metric's results."""
    results = findings.subjects(experiment)
    for key in {"head", "against"} & set(results.columns):  # of one seed; of two predictors
        results = results[results[key].isna()]
    if results.empty:
        return
    conditions = findings.study.plan.analyses[experiment].all_conditions
    keys = [key for key in conditions if key in results and results[key].notna().any()]
    words = [key for key in keys if any(isinstance(value, str) for value in results[key])]
    suites = [key for key in words if key in ("family", "split")]
    everything = pd.Series(0, results.index)
    metrics = results.groupby(suites or everything, dropna=False)["metric"].transform("first")
    results = results[results["metric"] == metrics]
    for _, part in results.groupby(words or everything, dropna=False, sort=False):
        yield [key for key in keys if part[key].notna().any()], part


def cases(findings: Findings, experiment: str) -> Iterator[Case]:
    for keys, part in main_results(findings, experiment):
        # Such as the highest decimal place, which a single answer may have.
        is_rare = part["n"] < RARE * part.groupby("predictor")["n"].transform("max")
        part = part[~is_rare]
        for key in keys:
            if part[key].nunique() > 1:  # take the largest value that the most predictors have
                counts = part.groupby(key)["predictor"].nunique()
                part = part[part[key] == counts[::-1].idxmax()]
        if not part["predictor"].duplicated().any():
            yield Case({key: part[key].iloc[0] for key in keys}, part)


def opening_findings(findings: Findings) -> list[Finding]:
    """Of the first experiments on behaviour or, in a study with none, on a model's insides."""
    analyses = findings.study.plan.analyses
    names = [name for name, one in analyses.items() if one.takes_any_predictor] or list(analyses)
    return list(islice(filter(None, (finding(findings, name) for name in names)), MOST_FINDINGS))


def finding(findings: Findings, experiment: str) -> Finding | None:
    everything = list(cases(findings, experiment))
    shown, names = everything[:MOST_CASES], findings.names
    by_claim: dict[str, list[Case]] = {}
    numbers = []
    for case in shown:
        results = case.results.dropna(subset="value")
        ranked = results[results["flag"] != NEVER_LEARNED].sort_values(
            "value", ascending=not case.metric.higher_is_better, kind="stable"
        )
        if len(ranked):
            by_claim.setdefault(_claim(findings, case, ranked), []).append(case)
            where = _where([case], names) if len(shown) > 1 else ""
            numbers.append(_sentence(where, _numbers(findings, ranked), ":"))
    says = [_sentence(_where(some, names), claim) for claim, some in by_claim.items()]
    if shown:
        says += _reservations(pd.concat(case.results for case in shown), names)
    if more := len(everything) - len(shown):
        numbers.append(f"Its table has {text.count([more], 'more case')}.")
    return Finding(experiment, " ".join(says), " ".join(numbers), shown) if says else None


def _reservations(results: pd.DataFrame, names: Names) -> Iterator[str]:
    """Who is missing from the comparison, or stands in it with a doubt."""
    for start, applies in {
        "Left out, having never learned the training tasks": results["flag"] == NEVER_LEARNED,
        "Left out, having no defined score": results["value"].isna(),
        f"{DAGGER} With seeds that never learned": results["flag"] == SOME_NEVER_LEARNED,
    }.items():
        if who := [names.plain(name) for name in results["predictor"][applies].unique()]:
            yield f"{start}: {text.listed(who, MOST_NAMED)}."


def _sentence(where: str, what: str, joint: str = ",") -> str:
    """A name that starts it keeps its case."""
    if where:
        return f"{where[0].upper()}{where[1:]}{joint} {what}."
    return f"{what[0].upper() if what.startswith(('the ', 'from ')) else what[0]}{what[1:]}."


def _measure(metric: Metric, names: Names) -> str:
    words = metric.name.replace("_", " ")
    return names.plain(words) if names.plain(words) != words else SPELLED.get(words, words)


def _where(some: Sequence[Case], names: Names) -> str:
    """Such as "on LC and CC with 30% of the labels flipped"."""

    def phrase(key: str, values: Sequence[Any]) -> str:
        form = PHRASES.get(key, "")
        if "{:" in form and not isinstance(values[0], str):
            return form.format(values[0])
        each = [names.plain(text.plain(value)) for value in values]
        words = text.listed([f"“{one}”" for one in each] if key == "split" else each)
        if "{}" in form:
            return form.format(words)
        return f"at {names.plain(key.replace('_', ' '))} {words}"

    said = [{k: v for k, v in one.conditions.items() if (k, v) not in UNSAID} for one in some]
    keys = dict.fromkeys(key for one in said for key in one)
    merged = {key: list(dict.fromkeys(one.get(key) for one in said)) for key in keys}
    varied = [values for values in merged.values() if len(values) > 1]
    if len(varied) > 1 or any(not isinstance(one, str) for values in varied for one in values):
        return ", and ".join(_where([case], names) or "otherwise" for case in some)
    return " ".join(phrase(key, values) for key, values in merged.items())


def _is_ahead(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    if first["declared"].iloc[0].higher_is_better:
        return bool(first["ci_low"].min() > second["ci_high"].max())
    return bool(first["ci_high"].max() < second["ci_low"].min())


def _claim(findings: Findings, case: Case, ranked: pd.DataFrame) -> str:
    """Who is clearly ahead of all the rest, or behind. A lone predictor faces its references."""
    names = findings.names
    measure = _measure(case.metric, names)
    best, worst = ("highest", "lowest") if case.metric.higher_is_better else ("lowest", "highest")
    if len(ranked) == 1:
        return _against_references(findings, ranked, measure)
    splits = (k for k in range(1, len(ranked)) if _is_ahead(ranked[:k], ranked[k:]))
    if not (split := next(splits, 0)):
        if not _is_ahead(ranked[:1], ranked[-1:]):
            who = text.listed(sorted(_name(row, names) for _, row in ranked.iterrows()), MOST_NAMED)
            return f"the intervals do not set {who} apart in {measure}"
        first, last = (_name(ranked.iloc[end], names) for end in (0, -1))
        better = best.replace("est", "er")
        return f"{first} has a {better} {measure} than {last}, and others overlap in between"
    is_few = split <= len(ranked) - split
    group, word = (ranked[:split], best) if is_few else (ranked[split:], worst)
    who = text.listed(sorted(_name(row, names) for _, row in group.iterrows()), MOST_NAMED)
    word = word.replace("est", "er") if len(ranked) == 2 else word
    return f"{who} {'has' if len(group) == 1 else 'have'} the {word} {measure}"


def _against_references(findings: Findings, lone: pd.DataFrame, measure: str) -> str:
    beside = findings.beside(lone.iloc[0]).dropna(subset="value")
    higher, lower = ("higher", "lower")[:: 1 if lone["declared"].iloc[0].higher_is_better else -1]
    groups: dict[str, list[str]] = {higher: [], lower: []}
    for place in range(len(beside)):
        one = beside[place : place + 1]
        if word := higher if _is_ahead(lone, one) else lower if _is_ahead(one, lone) else "":
            groups[word].append(_name(one.iloc[0], findings.names))
    parts = [
        f"{word} than that of {text.listed(who, MOST_NAMED)}" for word, who in groups.items() if who
    ]
    whose = f"the {measure} of {_name(lone.iloc[0], findings.names)}"
    if parts:
        return f"{whose} is {', and '.join(parts)}"
    if len(beside):
        return f"the intervals do not set {whose} apart from that of any reference"
    return f"{whose} is {_value(lone.iloc[0])}"


def _name(result: Any, names: Names) -> str:
    """A run's is in quotes, since it may be an ordinary word such as "noisy"."""
    name = names.plain(text.predictor(result))
    if result["reference_for"] is None:
        name = f"“{name}”"
    return f"{'the ' * (name == CEILING)}{name}{DAGGER * bool(result['flag'])}"


def _value(result: Any) -> str:
    """With the wider half of its interval, which is rounded up, to as many decimals."""
    metric, value = result["declared"], result["value"]
    if metric.spans_decades and result["ci_high"] < ROUNDING:
        return f"under {ROUNDING:g}"
    margin = metric.scale * max(result["ci_high"] - value, value - result["ci_low"])
    unit = metric.unit if metric.is_fraction or not metric.unit else f" {metric.unit}"
    if not math.isfinite(margin):
        return f"{text.number(value, metric)}{unit} (no interval)"
    decimals = 1 if metric.is_fraction else metric.decimals
    if decimals is None:
        decimals = max(0, 1 - math.floor(math.log10(margin))) if margin else 3
    margin = math.ceil(round(margin * 10**decimals, 6)) / 10**decimals
    shown = f"{metric.scale * value:z.{decimals}f}\u00a0±\u00a0{margin:.{decimals}f}"
    return shown.replace("-", "−") + unit


def _numbers(findings: Findings, ranked: pd.DataFrame) -> str:
    rows = ranked.to_dict("records")
    each = [f"{_value(row)} for {_name(row, findings.names)}" for row in rows]
    words = text.listed(each) if len(each) <= MOST_NAMED + 1 else f"from {each[0]} to {each[-1]}"
    beside = pd.concat(map(findings.beside, rows)).dropna(subset="value")
    ceilings = beside[beside["predictor"] == CEILING]
    if len(ceilings) == len(rows) and ceilings["label"].nunique() == 1:  # it is everyone's
        ceiling = ceilings.iloc[0]
        words += f"; {_name(ceiling, findings.names)} is {_value(ceiling)}"
    return words
