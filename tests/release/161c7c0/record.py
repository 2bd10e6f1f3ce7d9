"""Wrote this folder, with the code of commit 161c7c0 and this as the current folder.

A failing test is never a reason to record again.
"""

import shutil
from pathlib import Path

import yaml

import icl_lab
from icl_lab.runs.config import read_run_file
from icl_lab.runs.run import Run
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware

if __name__ == "__main__":
    files = yaml.safe_load(Path("runs.yaml").read_text())
    for name, keys in files["runs"].items():
        config = read_run_file(keys | {"train": files["train"] | keys.get("train", {})})
        paused = Run(config, RunFolder(Path("paused", name)))
        paused.train(Hardware("cpu", 1), must_pause=lambda step: step == 3)
        Run(config, RunFolder(Path("finished", name))).train(Hardware("cpu", 1))
    icl_lab.run("study.yaml", "study", threads=1, device="cpu", quiet=True)
    for drawn in ("figures", "tables"):
        shutil.rmtree(Path("study", drawn))
    for file in [Path("study/report.html"), *Path().rglob(".lock")]:
        file.unlink()
