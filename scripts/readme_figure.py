"""Draw the README's figure from results/trained: python scripts/readme_figure.py"""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
LINES = {
    "zero": ("always answering 0", {"color": "grey", "linestyle": ":"}),
    "regression/linear": ("a trained transformer", {"color": "#0072b2", "marker": "o"}),
    "ceiling": ("the best possible", {"color": "black", "linewidth": 1}),
}

if __name__ == "__main__":
    errors = pd.read_csv(DOCS.parent / "results/trained/results.csv").query("metric == 'error'")
    figure = Figure(figsize=(5.5, 2.4), layout="constrained")
    axes = figure.subplots()
    for predictor, (label, look) in LINES.items():
        rows = errors[errors["predictor"] == predictor]
        axes.plot("context_points", "value", data=rows, label=label, markersize=4, **look)
    axes.set(xlabel="examples in the prompt", ylabel="error")
    axes.set_title("Guessing a new linear function of 5 numbers", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(DOCS / "learning.png", dpi=180)
