"""Writes the folder 0.1.0/ from the YAML files and the plug-in that it holds.

It must run on that release's code, commit 124a65f, whose internals it uses to pause a run:

    git worktree add ../release 124a65f
    PYTHONPATH=../release/src python tests/release/record.py

A failing test is never a reason to record again. To cover more, add an entry to a YAML file:
only what is missing is written.
"""

import json
import os
import shutil
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from test_release import (
    PAUSED_AT,
    PROMPTS,
    RECORDED,
    RUNS,
    STUDIES,
    behaviour,
    run_file,
    sampled_lines,
    sampled_tensors,
)

import icl_lab


def save(tensors, path):
    save_file({key: value.clone().contiguous() for key, value in tensors.items()}, path)


def record_t5():
    """Without dropout, whose draws depend on the processor."""
    shape = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_heads": 2, "num_layers": 2}
    config = transformers.T5Config(
        vocab_size=259, dropout_rate=0.0, decoder_start_token_id=0, **shape
    )
    torch.manual_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained("t5")
    transformers.ByT5Tokenizer(extra_ids=0).save_pretrained("t5")


def record_prompts(name):
    Path("prompts").mkdir(exist_ok=True)
    Path(f"prompts/{name}.jsonl").write_text(sampled_lines(name))
    save(sampled_tensors(name), f"prompts/{name}.safetensors")
    Path("run.yaml").unlink()


def record_run(name):
    from icl_lab.runs.config import read_run_file
    from icl_lab.runs.run import Run
    from icl_lab.store.run_folder import RunFolder
    from icl_lab.training.hardware import Hardware

    folder, expected = Path("runs", name), Path("expected", name)
    expected.mkdir(parents=True)

    run = Run(read_run_file(run_file(name)), RunFolder(folder))
    run.train(Hardware("cpu", 1), must_pause=lambda step: step == PAUSED_AT)
    for snapshot in folder.glob("snapshots/*"):
        if snapshot.stem != str(PAUSED_AT):
            snapshot.unlink()
    paused = icl_lab.load(f"{folder}@{PAUSED_AT}")
    save(behaviour(paused, name, paused.sites), expected / "paused.safetensors")

    shutil.copytree(folder, "ended")
    icl_lab.train(run_file(name), "ended", threads=1, device="cpu", quiet=True)
    residuals = [site for site in paused.sites if not site.endswith(("heads", "pattern"))]
    save(behaviour(icl_lab.load("ended@16"), name, residuals), expected / "ended.safetensors")
    shutil.copy("ended/metrics.csv", expected)
    kept_step = json.loads(Path("ended/status.json").read_text())["kept_step"]
    ending = {"id": run.config.id, "kept_step": kept_step, "sites": paused.sites}
    (expected / "ending.json").write_text(json.dumps(ending, indent=2) + "\n")
    shutil.rmtree("ended")


def record_study(name):
    folder = Path("studies", name)
    icl_lab.run(f"{folder}.yaml", folder, threads=1, device="cpu", quiet=True)
    shutil.rmtree(folder / "figures")
    shutil.rmtree(folder / "tables")
    (folder / "report.html").unlink()
    (folder / ".exports.json").unlink()


def main():
    os.chdir(RECORDED)
    if not Path("t5").exists():
        record_t5()
    for name in PROMPTS:
        if not Path(f"prompts/{name}.jsonl").exists():
            record_prompts(name)
    for name in RUNS["runs"]:
        if not Path("runs", name).exists():
            record_run(name)
    for name in STUDIES:
        if not Path("studies", name).exists():
            record_study(name)
    for lock in Path().rglob(".lock"):
        lock.unlink()


if __name__ == "__main__":
    main()
