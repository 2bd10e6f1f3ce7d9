"""Write results/verdicts.csv from the published studies: python scripts/verdicts.py"""

from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parents[1] / "results"
# For each paper, the study nearest to its own conditions comes first. A claim's headline is that of
# the first study that has three seeds for it, whatever its verdict.
STUDIES = (
    "arithmetic/two-shots",
    "arithmetic/four-digit-cells",
    "arithmetic/four-digits",
    "arithmetic/cpu",
    "blended/causal",
    "blended/long",
)
COLUMNS = ["claim", "variant", "headline", "verdict", "ideal_verdict", "seeds", "study"]


def verdicts() -> pd.DataFrame:
    claims = pd.concat(
        (
            pd.read_csv(path, keep_default_na=False).assign(study=study)
            for study in STUDIES
            if (path := RESULTS / study / "claims.csv").exists()
        ),
        ignore_index=True,
    )
    has_first_look = (claims["seeds"] >= 3) | (claims["models"] == "")
    headlines = claims[claims["headline"] & has_first_look].drop_duplicates("claim").index
    claims["headline"] = ["true" if row in headlines else "false" for row in claims.index]
    return claims.sort_values("claim", kind="stable")[COLUMNS]


if __name__ == "__main__":
    verdicts().to_csv(RESULTS / "verdicts.csv", index=False, lineterminator="\n")
