"""Verdicts in words, for the page and for claims.csv."""

from collections import Counter
from itertools import groupby
from typing import Any

import pandas as pd

from icl_lab.report import text
from icl_lab.report.findings import DAGGER, Findings
from icl_lab.statistics.intervals import Estimate
from icl_lab.statistics.rules import CONTRADICTED, FAILS, HOLDS, INCONCLUSIVE, SUPPORTED, UNCLEAR
from icl_lab.studies.plan import Plan
from icl_lab.studies.verdicts import Evidence, Verdict, in_words

CLAIM_COLUMNS = ["claim", "variant", "verdict", "seeds", "models", "says", "why", "profile"]
EVIDENCE_COLUMNS = ["claim", "variant", "comparison", "at", "metric", *Estimate._fields]
EVIDENCE_COLUMNS += ["seeds", "rule", "margin", "outcome", "flag", "rests_on_training"]


def _models(verdict: Verdict, plan: Plan) -> str:
    configs = [member.config for member in plan.members if member.name in verdict.runs]
    return " and ".join(dict.fromkeys(f"{c.model.label}, {c.train.steps:,} steps" for c in configs))


def _line(evidence: Evidence) -> dict[str, str]:
    def number(value: float) -> str:
        return text.number(value, evidence.metric, "+" * evidence.is_difference)

    name, rule = evidence.name + f" ({evidence.at})" * bool(evidence.at), "control"
    if evidence.rule:
        word, margin = evidence.rule
        rule = f"{word} {'±' * (word == 'within')}{text.as_published(margin, evidence.metric)}"
    value, low, high = map(number, evidence.estimate[:3])
    return {
        "name": name,
        "value": value + DAGGER * bool(evidence.flags) if evidence.is_measured else "no result",
        "interval": f"{low} to {high}" if evidence.is_measured else "",
        "rule": rule.replace("-", "−"),
        "outcome": evidence.outcome,
    }


def _slack(test: Evidence) -> float:
    """How far inside its rule the value lies."""
    assert test.rule
    (word, margin), value = test.rule, test.estimate.value
    slack = {"above": value - margin, "below": margin - value, "within": margin - abs(value)}[word]
    return 0 if pd.isna(slack) else slack


def sentence(verdict: Verdict) -> str:
    """Its evidence is the test that fares worst."""
    tests = [test for test in verdict.tests if test.is_measured]
    if not tests:
        return "None of its tests has results."
    order = (FAILS, UNCLEAR, HOLDS)
    worst = min(tests, key=lambda test: (order.index(test.outcome), _slack(test)))
    line, counts = _line(worst), Counter(test.outcome for test in tests)
    unit = (" percentage points" if worst.is_difference else "%") * worst.metric.is_fraction
    found = f"{line['name']} is {line['value'].rstrip(DAGGER)}{unit} ({line['interval']})"
    found += f", where the rule asks for {line['rule']}"
    if len(tests) > 1:
        lead = {FAILS: "fail", UNCLEAR: "are unclear", HOLDS: "hold"}[worst.outcome]
        found = f"{counts[worst.outcome]} of {len(tests)} tests {lead}: at worst, {found}"
    else:
        found = f"its test {'is unclear' if worst.outcome == UNCLEAR else worst.outcome}: {found}"
    if verdict.obstacles:
        found = f"it is open because {' and '.join(verdict.obstacles)}; so far {found}"
    return f"{found[0].upper()}{found[1:]}."


def judged_claims(findings: Findings) -> dict[str, Any] | None:
    if not findings.verdicts:
        return None
    plan, counts = findings.study.plan, Counter(verdict.verdict for verdict in findings.verdicts)
    tally = ", ".join(f"{counts[word]} {word}" for word in (SUPPORTED, CONTRADICTED, INCONCLUSIVE))
    claims = [
        {
            "name": name,
            "says": plan.claims[name].says,
            "variants": [
                {
                    "name": verdict.variant,
                    "verdict": verdict.verdict,
                    "sentence": sentence(verdict),
                    "models": _models(verdict, plan),
                    "lines": list(map(_line, verdict.evidence)),
                }
                for verdict in verdicts
            ],
        }
        for name, verdicts in groupby(findings.verdicts, lambda verdict: verdict.claim)
    ]
    return {"tally": f"Over all claims and their variants: {tally}.", "claims": claims}


def claim_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """claims.csv, and evidence.csv with every test and control."""
    plan, claims, evidence = findings.study.plan, [], []
    for one in findings.verdicts:
        words = _models(one, plan), one.says, sentence(one), plan.profile
        claims.append([one.claim, one.variant, one.verdict, one.seeds, *words])
        for found in one.evidence:
            measured = found.name, found.at, found.metric.name, *found.estimate, found.seeds
            judged = *(found.rule or ("", None)), found.outcome, "; ".join(in_words(found.flags))
            evidence.append([one.claim, one.variant, *measured, *judged, found.rests_on_training])
    return {
        "claims": pd.DataFrame(claims, columns=CLAIM_COLUMNS),
        "evidence": pd.DataFrame(evidence, columns=EVIDENCE_COLUMNS),
    }
