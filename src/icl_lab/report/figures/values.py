"""Rows of results as the numbers and words that curves and dots both draw."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from icl_lab.analyses.charts import Panel
from icl_lab.core.suites import IDEAL


def estimates(results: pd.DataFrame) -> Any:
    """Return the values and the lower and upper ends of their intervals, in the unit shown."""
    scales = [metric.scale for metric in results["declared"]]
    return results[["value", "ci_low", "ci_high"]].to_numpy(float).T * np.array(scales)


def published_points(places: Sequence[float], results: pd.DataFrame) -> Any:
    """Return the `places` of those results that the paper has values for, and those values."""
    points = [
        (place, value * metric.scale)
        for place, metric, values in zip(
            places, results["declared"], results["published"], strict=True
        )
        for value in values
    ]
    return np.reshape(points, (-1, 2)).T


def has_published(results: pd.DataFrame) -> bool:
    return "published" in results and bool(results["published"].any())


def value_label(panel: Panel) -> str:
    return panel.label or panel.models["declared"].iloc[0].label


def drawn_references(references: pd.DataFrame) -> Any:
    """Group the references' results by name. An ideal learner at another noise rate is not drawn,
    and appears only in the tables."""
    is_variant = references["predictor"].astype(str).str.startswith(f"{IDEAL} at ")
    return references[~is_variant].groupby("predictor", sort=False)


def references_note(panels: Sequence[Panel]) -> str:
    """Return a note on the references that are flagged, or were tested on another number of
    contexts than their models."""
    notes: dict[str, dict[str, None]] = defaultdict(dict)
    everyone = set()
    for panel in panels:
        rows = pd.concat([panel.models, panel.references])
        if "reference_for" not in rows:
            continue
        is_model = rows["reference_for"].isna()
        contexts = rows["n"][is_model if is_model.any() else ~is_model].max()
        whose = "the models" if is_model.any() else "the others"
        for name, part in drawn_references(rows[~is_model]):
            everyone.add(name)
            if part["n"].max() != contexts:
                note = f"{part['n'].max():,.0f} contexts, where {whose} have {contexts:,.0f}"
                notes[note][name] = None
            for flag in filter(None, part["flag"].dropna().unique()):
                notes[flag][name] = None
    return "\n".join(
        f"{'all references' if 2 < len(names) == len(everyone) else ', '.join(names)}: {note}"
        for note, names in notes.items()
    )
