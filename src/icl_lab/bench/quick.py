"""The quick benchmark: throughput and memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from icl_lab.bench import steps, timings
from icl_lab.bench.rows import Row, gain_row, growth_row
from icl_lab.bench.timings import Cost, in_new_process
from icl_lab.bench.usual import AS_RUN
from icl_lab.config.overrides import assign
from icl_lab.training.hardware import Hardware

TEST = (100, 500)  # contexts and queries
ACCURACY = {"kind": "accuracy", "contexts": 100, "queries": 100, "references": []}
TWO_RUNS = {"base": {"train": {"steps": 150, "validations": 1}}, "analyses": [ACCURACY]}
SHORT_RUNS = {
    "base": {"train": {"steps": 5, "validations": 1, "validation_contexts": 10}},
    "analyses": [ACCURACY],
}


def rows(hardware: Hardware) -> Iterator[Row]:
    # A study gives each run a core of its own, so that is how steps are timed.
    one_thread = replace(hardware, threads=1)
    yield from _steps(one_thread)
    usual, ours = (
        in_new_process(timings.usual_queries, one_thread),
        in_new_process(timings.our_queries, one_thread),
    )
    yield gain_row(f"{timings.QUERIES:,} queries on one context", usual.seconds, ours.seconds, "s")
    if hardware.device == "cpu" and hardware.threads > 1:
        alone, both = (
            in_new_process(
                timings.our_study, TWO_RUNS, 2, replace(hardware, threads=threads)
            ).seconds
            for threads in (1, 2)
        )
        note = "against one core; two short runs, with start-up and the report"
        yield gain_row("a study on two cores", alone, both, "s", note)
    contexts, queries = TEST
    for what, larger in (
        ("contexts", (10 * contexts, queries)),
        ("queries", (contexts, 10 * queries)),
    ):
        yield _tenfold(what, *in_new_process(timings.our_tests, [TEST, larger], one_thread))
    yield _tenfold(
        "runs", *(in_new_process(timings.our_study, SHORT_RUNS, n, one_thread) for n in (1, 10))
    )


def _steps(hardware: Hardware) -> Iterator[Row]:
    variants: dict[str, dict[str, Any]] = {"the same model and batch, fp32": AS_RUN}
    if hardware.precision_for("auto") == "bf16":
        variants["the same model and batch, bf16"] = assign(AS_RUN, {"train.precision": "bf16"})
    if hardware.device.startswith("cuda"):
        fastest = {"precision": "auto", "compile": True, "device_batches": True}
        graphed = {"precision": "auto", "cuda_graph": True}
        variants["the same, as a CUDA graph"] = assign(AS_RUN, {"train": graphed})
        variants["the same, compiled"] = assign(AS_RUN, {"train": fastest})
    variants["the default run"] = {}
    sides = [partial(steps.our_side, keys) for keys in variants.values()]
    usual, *of_variants = steps.in_turns([steps.usual_side, *sides], hardware)
    for name, ours in zip(variants, of_variants, strict=True):
        share = f"making its batch takes {ours.batch_seconds / ours.seconds:.1%}"
        yield gain_row(f"a step: {name}", usual.seconds, ours.seconds, "s", share)
        yield gain_row(f"its memory: {name}", usual.megabytes, ours.megabytes, "MB")


def _tenfold(what: str, small: Cost, large: Cost) -> Row:
    note = (
        f"against a tenth; this process's peak moves by {large.megabytes - small.megabytes:+.0f} MB"
    )
    return growth_row(f"ten times the {what}", small.seconds, large.seconds, "s", note)
