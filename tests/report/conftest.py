import json
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parent.parent / "release/0.1.0/studies/classes"


@pytest.fixture
def stored(tmp_path):
    """Copies a finished study of the runs plain, blended and unordered. It keeps the experiments
    that are named, and takes other keys for its plan."""

    def copy(*experiments, **keys):
        folder = shutil.copytree(STORED, tmp_path / "study")
        marker = json.loads((folder / "study.json").read_text("utf-8"))
        analyses = {name: marker["plan"]["analyses"][name] for name in experiments}
        marker["plan"] |= {"analyses": analyses, "tables": {}, "claims": {}} | keys
        (folder / "study.json").write_text(json.dumps(marker), "utf-8")
        return folder

    return copy
