"""Verdicts in words, for the page and for claims.csv."""

import re
from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd

from icl_lab.report import text
from icl_lab.report.findings import DAGGER, Findings
from icl_lab.report.rule_strip import strip_of
from icl_lab.statistics.intervals import ALPHA, Estimate
from icl_lab.statistics.rules import FAILS, HOLDS, UNCLEAR
from icl_lab.studies.evidence import Evidence
from icl_lab.studies.plan import Plan
from icl_lab.studies.verdicts import Verdict, experiments_judged, in_words

CLAIM_COLUMNS = ["claim", "variant", "verdict", "seeds", "models", "says", "why", "profile"]
CLAIM_COLUMNS += ["ideal_verdict", "headline", "seeds_wanted"]
EVIDENCE_COLUMNS = ["claim", "variant", "comparison", "at", "metric", *Estimate._fields]
EVIDENCE_COLUMNS += ["seeds", "rule", "margin", "outcome", "flag"]
EVIDENCE_COLUMNS += ["deciding_level", "deciding_low", "deciding_high"]
EVIDENCE_COLUMNS += ["ideal_value", "ideal_ci_low", "ideal_ci_high", "ideal_outcome"]


def _models(verdict: Verdict, plan: Plan) -> str:
    """Describe the models behind a verdict, and how long they trained."""
    configs = [member.config for member in plan.members if member.name in verdict.runs]
    models = " and ".join(dict.fromkeys(f"{c.model.label}, {c.steps_label}" for c in configs))
    tests = [
        plan.tested_on(one) for one in experiments_judged(plan, verdict.claim, verdict.variant)
    ]
    if not any(tests):
        return models
    return (
        f"{models}, tested on {'; '.join(dict.fromkeys(one or 'their own data' for one in tests))}"
    )


def _is_headline(verdict: Verdict, plan: Plan) -> bool:
    return plan.claims[verdict.claim].headline in ("", verdict.variant)


def _line(evidence: Evidence) -> dict[str, Any]:
    """Format one comparison for the page."""

    def number(value: float) -> str:
        return text.number(value, evidence.metric, "+" * evidence.is_difference)

    def interval(estimate: Estimate) -> str:
        return f"{number(estimate.ci_low)} to {number(estimate.ci_high)}"

    rule, deciding = "control", ""
    if evidence.rule:
        word, margin = evidence.rule
        rule = f"{word} {'±' * (word == 'within')}{text.as_published(margin, evidence.metric)}"
    if evidence.is_measured and evidence.alpha != ALPHA:
        deciding = f"{interval(evidence.deciding)} at {100 - 100 * evidence.alpha:.4g}%"
    unit = " percentage points" if evidence.is_difference else "%"
    return {
        "name": evidence.name + f" ({evidence.at})" * bool(evidence.at),
        "value": number(evidence.estimate.value) if evidence.is_measured else "no result",
        "mark": DAGGER * bool(evidence.flags),
        "unit": unit * evidence.metric.is_fraction,
        "interval": interval(evidence.estimate) if evidence.is_measured else "",
        "deciding": deciding,
        "rule": rule.replace("-", "−"),
        "outcome": evidence.outcome,
    }


def _worst_test(verdict: Verdict) -> Evidence | None:
    """Return the test that decides a verdict: among those of the worst outcome, the one with the
    least slack in its rule."""

    def rank(test: Evidence) -> tuple[int, float]:
        assert test.rule
        low, high = test.rule.range
        slack = min(test.estimate.value - low, high - test.estimate.value)
        return (FAILS, UNCLEAR, HOLDS).index(test.outcome), 0 if pd.isna(slack) else slack

    return min((test for test in verdict.tests if test.is_measured), key=rank, default=None)


def sentence(verdict: Verdict) -> str:
    """Say why a claim has its verdict."""
    if not (worst := _worst_test(verdict)):
        return "None of its tests has results."
    outcomes = Counter(test.outcome for test in verdict.tests if test.is_measured)
    line = _line(worst)
    intervals = "; ".join(filter(None, [line["interval"], line["deciding"]]))
    reason = f"{line['name']} is {line['value']}{line['unit']} ({intervals})"
    reason += f", where the rule asks for {line['rule']}"
    if outcomes.total() > 1:
        lead = {FAILS: "fail", UNCLEAR: "are unclear", HOLDS: "hold"}[worst.outcome]
        reason = f"{outcomes[worst.outcome]} of {outcomes.total()} tests {lead}: at worst, {reason}"
    else:
        reason = f"its test {'is unclear' if worst.outcome == UNCLEAR else worst.outcome}: {reason}"
    if verdict.obstacles:
        reason = f"it is open because {' and '.join(verdict.obstacles)}; so far {reason}"
    if verdict.seeds_wanted:
        reason += f". The next look, at {verdict.seeds_wanted} seeds, has not run"
    return f"{reason[0].upper()}{reason[1:]}."


def _ideal_tests(ideal: Verdict | None) -> dict[tuple[str, str], Evidence]:
    tests = ideal.tests if ideal else ()
    return {(test.name, test.at): test for test in tests if test.is_measured}


def _on_the_page(verdict: Verdict, ideal: Verdict | None, plan: Plan) -> dict[str, Any]:
    worst, ideal_tests = _worst_test(verdict), _ideal_tests(ideal)
    lines = [
        _line(test) | {"ideal": (same := ideal_tests.get((test.name, test.at))) and _line(same)}
        for test in verdict.evidence
    ]
    return {
        "name": verdict.variant,
        "is_headline": _is_headline(verdict, plan),
        "verdict": verdict.verdict,
        "ideal_verdict": ideal.by_tests_alone if ideal else "",
        "seeds": text.count([verdict.seeds], "seed") if verdict.seeds else "",
        "obstacle": next(iter(verdict.obstacles), ""),
        "sentence": sentence(verdict),
        "models": _models(verdict, plan),
        "worst": worst and _line(worst),
        "strip": worst and strip_of(worst),
        "lines": lines,
    }


def judged_claims(findings: Findings) -> list[dict[str, Any]]:
    """Return what the page shows of each claim and its variants."""
    plan, both = findings.study.plan, zip(findings.verdicts, findings.ideal_verdicts, strict=True)
    claims = [
        {
            "name": name,
            "says": plan.claims[name].says,
            "variants": [_on_the_page(verdict, ideal, plan) for verdict, ideal in variants],
        }
        for name, variants in groupby(both, lambda pair: pair[0].claim)
    ]
    if all(re.fullmatch(r"[A-Z]\d", name) for name in plan.claims):
        # Numbered claims may come from several files, each of which adds its own at the end.
        claims.sort(key=itemgetter("name"))
    return claims


def claim_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """Return claims.csv, and evidence.csv with every test and control."""
    plan, claims, evidence = findings.study.plan, [], []
    for verdict, ideal in zip(findings.verdicts, findings.ideal_verdicts, strict=True):
        words = (
            _models(verdict, plan),
            plan.claims[verdict.claim].says,
            sentence(verdict),
            plan.profile,
        )
        beside = (
            ideal.by_tests_alone if ideal else "",
            _is_headline(verdict, plan),
            verdict.seeds_wanted,
        )
        claims.append(
            [verdict.claim, verdict.variant, verdict.verdict, verdict.seeds, *words, *beside]
        )
        ideal_tests = _ideal_tests(ideal)
        for comparison in verdict.evidence:
            same_test = ideal_tests.get((comparison.name, comparison.at))
            evidence.append(
                [verdict.claim, verdict.variant, *_evidence_cells(comparison, same_test)]
            )
    return {
        "claims": pd.DataFrame(claims, columns=CLAIM_COLUMNS),
        "evidence": pd.DataFrame(evidence, columns=EVIDENCE_COLUMNS),
    }


def _evidence_cells(comparison: Evidence, ideal: Evidence | None) -> list[Any]:
    measured = (
        comparison.name,
        comparison.at,
        comparison.metric.name,
        *comparison.estimate,
        comparison.seeds,
    )
    judged = (
        *(comparison.rule or ("", None)),
        comparison.outcome,
        "; ".join(in_words(comparison.flags)),
    )
    deciding = 1 - comparison.alpha if comparison.rule else None, *comparison.deciding[1:3]
    of_ideal = (*ideal.estimate[:3], ideal.outcome) if ideal else (None, None, None, "")
    return [*measured, *judged, *deciding, *of_ideal]
