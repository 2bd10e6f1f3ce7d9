"""The benchmark's rows on one step of training."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from icl_lab.bench import matrix_rate, race, steps
from icl_lab.bench.compiled import CompiledModel
from icl_lab.bench.rows import Row, gain_row
from icl_lab.bench.timings import in_new_process
from icl_lab.bench.usual import AS_RUN, UsualModel
from icl_lab.config.files import read_yaml
from icl_lab.config.overrides import assign
from icl_lab.runs.run_file import read_run_file
from icl_lab.training.hardware import Hardware

SAME, DEFAULT = "the same model and batch, fp32", "the default run"
COMPILERS = "g++", "clang++"  # torch.compile needs one
DEEP_SET = {"model": {"kind": "set", "layers": 8, "query_share": 0.3}}


def rows(hardware: Hardware, runs: dict[str, dict[str, Any]] | None = None) -> Iterator[Row]:
    """Set the steps of our `runs` against the usual recipe's. On a CPU each has one core, as in a
    study."""
    hardware = replace(hardware, threads=1) if hardware.device == "cpu" else hardware
    runs = runs or _runs(hardware)
    sides = [partial(steps.peer_side, UsualModel)]
    sides += [partial(steps.our_side, keys) for keys in runs.values()]
    if has_compiled_peer := SAME in runs and any(map(shutil.which, COMPILERS)):
        sides.append(partial(steps.peer_side, CompiledModel))
    usual, *timed = steps.in_turns(sides, hardware)
    rate = cache(partial(in_new_process, matrix_rate.operations_a_second, hardware))

    def share(keys: dict[str, Any], seconds: float) -> float:
        precision = hardware.precision_for(read_run_file(keys).train.precision)
        return matrix_rate.operations_in_a_step(keys) / seconds / rate(precision)

    def step_row(name: str, peer: steps.Step, ours: steps.Step, note: str) -> Row:
        row = gain_row(f"a step: {name}", peer.seconds, ours.seconds, "s", note)
        return row._replace(share_of_matrix_rate=share(runs.get(name, AS_RUN), ours.seconds))

    for name, ours in zip(runs, timed, strict=False):
        if name == SAME:
            note = (
                f"transformers' GPT-2 is at {share(AS_RUN, usual.seconds):.0%} of the matrix rate"
            )
        else:
            note = f"making its batch takes {ours.batch_seconds / ours.seconds:.1%}"
        yield step_row(name, usual, ours, note)
        if name == SAME and has_compiled_peer:
            note = f"against plain torch, compiled, at {share(AS_RUN, timed[-1].seconds):.0%}"
            yield step_row("the same, against torch.compile", timed[-1], ours, note)
        if name in (SAME, DEFAULT):
            yield gain_row(f"its memory: {name}", usual.megabytes, ours.megabytes, "MB")


def _runs(hardware: Hardware) -> dict[str, dict[str, Any]]:
    runs: dict[str, dict[str, Any]] = {SAME: AS_RUN}
    if hardware.precision_for("auto") == "bf16":
        runs["the same model and batch, bf16"] = assign(AS_RUN, {"train.precision": "bf16"})
    runs[DEFAULT] = {}
    if hardware.device.startswith("cuda"):
        runs["the default run, with no graph"] = {"train": {"cuda_graph": False}}
    runs["the causal racer"] = read_yaml(race.CAUSAL_RACER)
    return runs | {"a set model of 8 layers": DEEP_SET}
