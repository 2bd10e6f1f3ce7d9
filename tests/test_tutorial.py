import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
NOTEBOOK = ROOT / "examples/tutorial.ipynb"


def test_the_notebook_is_the_page():
    assert NOTEBOOK.read_text("utf-8") == runpy.run_path(ROOT / "scripts/notebook.py")["notebook"]()


@pytest.mark.slow
def test_the_tutorial_runs_and_shows_what_it_says(tmp_path):
    """As a script, with the training cut short."""
    cells = json.loads(NOTEBOOK.read_text("utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    code = re.sub(r'"steps": \d+', '"steps": 2', code).replace('"contexts": 300', '"contexts": 30')
    code = code.replace('"seed": [0, 1]', '"seed": [0]')
    (tmp_path / "tutorial.py").write_text(code, "utf-8")
    subprocess.run([sys.executable, "tutorial.py"], cwd=tmp_path, check=True)

    def last_errors(folder):
        table = pd.read_csv(tmp_path / folder / "results.csv")
        last = table.query("metric == 'error' and context_points == 10")
        return last.groupby("predictor")["value"].mean()

    first, waves = last_errors("first"), last_errors("waves")
    assert first["regression/linear"] < 0.05 < first["knn"]
    assert waves["ceiling"] < 0.1 < waves[["mixer=softmax", "mixer=gru"]].min()
    assert (tmp_path / "waves.pdf").read_bytes().startswith(b"%PDF")
