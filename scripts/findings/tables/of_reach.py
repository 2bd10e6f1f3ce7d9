"""The tables on how far in-context learning reaches."""

from functools import partial
from typing import Any

import pandas as pd
from stored import ROOT, Rows, score

from tables.of_claims import verdict_in_words

REAL = "blended/real"
NOISY_RUNS = {f"noise={rate}": f"noisy, {rate:.0%}" for rate in (0.1, 0.2, 0.3)}
REAL_TESTS = {
    "table-cancer": "breast cancer",
    "table-wine": "wine",
    "table-iris": "iris",
    "table-diabetes": "diabetes",
    "table-digits": "digits",
    "digits-components": "digits, by components",
    "networks": "random networks",
}


def _scope(claim: Any) -> str:
    seeds = f"{claim.seeds} seeds"
    return f"{claim.variant}; {seeds}" if claim.variant else seeds


def _claims(study: str) -> Rows:
    yield ["claim", "verdict", "on ideal learners"]
    claims = pd.read_csv(ROOT / "results" / study / "claims.csv", keep_default_na=False)
    for name, rows in claims.query("headline").groupby("claim", sort=False):
        verdicts = [f"{verdict_in_words(one)} ({_scope(one)})" for one in rows.itertuples()]
        ideal = "<br>".join(rows["ideal_verdict"].replace("", "–").unique())
        yield [f"**{name}.** {rows['says'].iloc[0]}", "<br>".join(verdicts), ideal]


def coefficient_claims() -> Rows:
    return _claims("arithmetic/tables")


def cap_claims() -> Rows:
    return _claims("regression/reach")


def real_claims() -> Rows:
    return _claims(REAL)


def switch_claims() -> Rows:
    return _claims("blended/switch")


def real_tables() -> Rows:
    yield ["accuracy (%)", *REAL_TESTS.values()]
    of = partial(score, REAL, metric="accuracy")
    for run, label in {"vanilla": "vanilla", "blended": "blended", **NOISY_RUNS}.items():
        yield [label, *(of(experiment=test, predictor=run) for test in REAL_TESTS)]
    for name, label in (
        ("logistic", "logistic regression"),
        ("knn", "nearest neighbours"),
        ("majority", "the majority label"),
    ):
        cells = (
            of(experiment=test, predictor=name, reference_for="blended") for test in REAL_TESTS
        )
        yield [label, *cells]


TABLES = [coefficient_claims, cap_claims, real_claims, real_tables, switch_claims]
