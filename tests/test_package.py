import os
import re
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_the_wheel_runs_outside_the_checkout(tmp_path):
    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", ROOT)
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    run(*pip, "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed from this environment. Its own link to the checkout is not.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))

    icl = tmp_path / "env/bin/icl"
    assert str(packages) in run(icl, "reproduce", "blended", "--profile", "smoke", "--dry-run")
    (tmp_path / "run.yaml").write_text("train: {steps: 1, validation_contexts: 2}")
    run(icl, "train", "run.yaml", "--out", "model")
    run(icl, "report", "model")
    assert "tabular-nums" in (tmp_path / "model/report.html").read_text()


@pytest.mark.slow
def test_the_command_works_with_the_oldest_typer_and_the_newest_click(tmp_path):
    oldest = re.search(r'"typer>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())[1]
    pip = [sys.executable, "-m", "pip", "install", "--target", tmp_path, "--no-deps"]
    subprocess.run([*pip, f"typer=={oldest}", "click"], check=True, capture_output=True)
    paths = os.pathsep.join([str(tmp_path), str(ROOT / "src")])
    for arguments, code, words in [(["run", "--help"], 0, "--out"), (["run"], 2, "Missing")]:
        done = subprocess.run(
            [sys.executable, "-m", "icl_lab", *arguments],
            env=os.environ | {"PYTHONPATH": paths},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, words in done.stdout + done.stderr) == (code, True)
