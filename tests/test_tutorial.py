import re
import runpy
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
NOTEBOOK = ROOT / "examples/tutorial.ipynb"


def test_the_notebook_is_the_page():
    assert NOTEBOOK.read_text("utf-8") == runpy.run_path(ROOT / "scripts/notebook.py")["notebook"]()


@pytest.mark.slow
def test_the_notebook_runs_and_prints_little(tmp_path):
    """In a real kernel, with the training cut short."""
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    for cell in notebook.cells:
        cell.source = re.sub(r'"steps": \d+', '"steps": 2', cell.source)
        cell.source = cell.source.replace('"contexts": 300', '"contexts": 30')
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert printed.splitlines()[-1] == "The claim is inconclusive"  # as nothing has been learned
    assert len(printed.splitlines()) < 15
    assert "image/png" in outputs[-1].data
    table = pd.read_csv(tmp_path / "waves/results.csv")
    errors = table.query("metric == 'error' and context_points == 10").set_index("predictor")
    assert errors["value"]["ceiling"].max() < 0.1 < errors["value"]["mixer=gru"].min()
    assert (tmp_path / "waves.pdf").read_bytes().startswith(b"%PDF")
