"""The benchmark's rows on tests and studies: their throughput and memory."""

from collections.abc import Iterator
from dataclasses import replace

from icl_lab.bench import timings
from icl_lab.bench.rows import Row, gain_row, growth_row
from icl_lab.bench.timings import Cost, in_new_process
from icl_lab.training.hardware import Hardware

TEST = (100, 500)  # contexts and queries
ACCURACY = {"kind": "accuracy", "contexts": 100, "queries": 100, "references": []}
TWO_RUNS = {"base": {"train": {"steps": 150, "validations": 1}}, "analyses": [ACCURACY]}
SHORT_RUNS = {
    "base": {"train": {"steps": 5, "validations": 1, "validation_contexts": 10}},
    "analyses": [ACCURACY],
}


def rows(hardware: Hardware) -> Iterator[Row]:
    one_thread = replace(hardware, threads=1)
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


def _tenfold(what: str, small: Cost, large: Cost) -> Row:
    note = (
        f"against a tenth; this process's peak moves by {large.megabytes - small.megabytes:+.0f} MB"
    )
    return growth_row(f"ten times the {what}", small.seconds, large.seconds, "s", note)
