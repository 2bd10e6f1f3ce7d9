"""Write the tutorial as a notebook: python scripts/notebook.py"""

import json
import re
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"
NOTEBOOK = PAGE.parent.parent / "examples/tutorial.ipynb"


def cell(number: int, text: str) -> dict[str, Any]:
    """Make the cell for one part of the page. The parts are prose and code in turn."""
    if number % 2:
        kind = {"cell_type": "code", "execution_count": None, "outputs": []}
    else:
        kind = {"cell_type": "markdown"}
        text = re.sub(r"\]\((\w+\.md)", r"](../docs/\1", text)
    source = text.strip().splitlines(keepends=True)
    return {**kind, "id": f"part-{number}", "metadata": {}, "source": source}


def notebook() -> str:
    parts = re.split(r"```python\n(.*?)```", PAGE.read_text("utf-8"), flags=re.DOTALL)
    content = {
        "cells": [cell(number, text) for number, text in enumerate(parts)],
        "metadata": {"kernelspec": {"display_name": "Python 3", "name": "python3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    NOTEBOOK.write_text(notebook(), "utf-8")
