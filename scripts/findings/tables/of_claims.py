"""The tables of the two papers' claims, from results/verdicts.csv."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from stored import ROOT, Rows

MODELS = {
    "arithmetic/two-shots": "four-digit models",
    "arithmetic/four-digit-cells": "four-digit models",
    "arithmetic/four-digits": "four-digit models",
    "arithmetic/cpu": "one-digit models",
    "blended/causal": "causal models",
    "blended/long": "`set` models",
}
MOST_TESTS = 4  # of a claim with more, a table has the ones that do not hold, up to so many


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "results" / name, keep_default_na=False, na_values={"value": ""})


def _headlines(paper: str = "") -> Iterator[Any]:
    """Yield each claim's headline row, with the further columns of its study's claims.csv."""
    for row in _read("verdicts.csv").query("headline").itertuples():
        if row.study.startswith(paper):
            claims = _read(f"{row.study}/claims.csv").set_index(["claim", "variant"], drop=False)
            yield next(claims.loc[[(row.claim, row.variant)]].assign(study=row.study).itertuples())


def verdict_in_words(claim: Any) -> str:
    if claim.verdict != "inconclusive":
        return f"**{claim.verdict}**"
    return "inconclusive" + " so far" * (claim.seeds_wanted > 0)


def claims(paper: str = "") -> Rows:
    yield ["the paper says", "on our models", "on ideal learners"]
    for claim in _headlines(paper):
        kind = "causal models" if "interleaved" in claim.models else MODELS[claim.study]
        models = f"{kind}, {claim.seeds} seeds" if claim.seeds else "by counting"
        says, verdict = f"**{claim.claim}.** {claim.says}", f"{verdict_in_words(claim)} ({models})"
        if claim.study == "blended/causal":
            verdict += f"<br>on `set` models: {_on_set_models(claim)}"
        yield [says, verdict, claim.ideal_verdict or "–"]


def _on_set_models(claim: Any) -> str:
    claims = _read("blended/long/claims.csv").set_index(["claim", "variant"])
    verdict, seeds = claims.loc[(claim.claim, claim.variant), ["verdict", "seeds"]]
    return f"{verdict} ({seeds} seeds)"


def arithmetic_claims() -> Rows:
    return claims("arithmetic")


def blended_claims() -> Rows:
    return claims("blended")


def _tests(paper: str) -> Rows:
    yield ["claim", "test", "estimate (interval)", "rule", "outcome", "ideal learners"]
    for claim in _headlines(paper):
        tests = _read(f"{claim.study}/evidence.csv").query(
            "claim == @claim.claim and variant == @claim.variant and rule != ''"
        )
        if len(tests) > MOST_TESTS:
            order = {"fails": 0, "unclear": 1, "holds": 2}
            tests = tests.sort_values("outcome", key=lambda one: one.map(order), kind="stable")
        name = claim.claim + f" ({MOST_TESTS} of {len(tests)} tests)" * (len(tests) > MOST_TESTS)
        for test in tests[:MOST_TESTS].itertuples():
            yield [name, *_test_cells(test)]
            name = ""


def _test_cells(test: Any) -> list[str]:
    scale, places = (1, 2) if "correlation" in test.metric else (100, 1)

    def number(value: object) -> str:
        return f"{scale * float(str(value)):.{places}f}".replace("-", "−")

    margin = f"{scale * float(test.margin):g}".replace("-", "−")
    return [
        test.comparison + f" ({test.at})" * bool(test.at),
        f"{number(test.value)} ({number(test.deciding_low)} to {number(test.deciding_high)})",
        f"{test.rule} {'±' * (test.rule == 'within')}{margin}",
        test.outcome,
        number(test.ideal_value) if test.ideal_outcome else "",
    ]


def arithmetic_tests() -> Rows:
    return _tests("arithmetic")


def blended_tests() -> Rows:
    return _tests("blended")


def blended_variants() -> Rows:
    """Yield each variant's verdict, with that on the ideal learners in brackets."""
    rows = _read("verdicts.csv").query("study.str.startswith('blended') and claim != 'B6'")
    rows["variant"] = rows["study"].map(MODELS) + ", " + rows["variant"]
    cells = rows["verdict"] + rows["ideal_verdict"].map(lambda one: f" ({one})" * bool(one))
    table = rows.assign(cell=cells).pivot(index="variant", columns="claim", values="cell")
    table = table.loc[rows["variant"].unique()].fillna("")
    yield ["variant", *table.columns]
    yield from table.reset_index().to_numpy().tolist()


TABLES = [
    claims,
    arithmetic_claims,
    blended_claims,
    arithmetic_tests,
    blended_tests,
    blended_variants,
]
