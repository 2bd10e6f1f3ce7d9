"""The tables on the arithmetic paper."""

from collections.abc import Iterator
from functools import partial

from stored import Rows, beside_paper, by_seed, published, results, score

CPU, FOUR_DIGITS, CELLS = "arithmetic/cpu", "arithmetic/four-digits", "arithmetic/four-digit-cells"
BRIDGE, PROBES = "arithmetic/bridge", "arithmetic/probes"
# The study that has the models of each number of shots.
AT_FOUR_DIGITS = {0: FOUR_DIGITS, 1: CELLS, 2: CELLS, 4: FOUR_DIGITS, 8: CELLS}
AT_ONE_DIGIT = dict.fromkeys(AT_FOUR_DIGITS, CPU)
SHOTS = [f"{shots} shot{'s' * (shots != 1)}" for shots in AT_FOUR_DIGITS]
TASK_SETS = {"train1": "all tasks", "train2": "a ≠ 5", "train3": "a, b ≠ 5"}
SPLITS = {"validation": "its own tasks", "test": "a = 5"}


def _beside_paper(table: str, studies: dict[int, str]) -> Rows:
    for name, tasks in TASK_SETS.items():
        cells = (
            beside_paper(study, f"arithmetic.{table}.{name}.{shots}shot")
            for shots, study in studies.items()
        )
        yield [f"`{name}`: {tasks}", *cells]


def _by_shots(trained: str, split: str, reference: str = "") -> Iterator[str]:
    """Yield the exact match of a training set's four-digit models, or of a reference for them."""
    for shots, study in AT_FOUR_DIGITS.items():
        run = f"{trained}-{shots}shot"
        who = {"predictor": reference, "reference_for": run} if reference else {"predictor": run}
        yield score(study, experiment="exact_match", split=split, **who)


def arithmetic() -> Rows:
    yield ["right on a = 5 (%)", *SHOTS]
    yield from _beside_paper("table2", AT_FOUR_DIGITS)
    for label, reference, trained in (
        ("the ceiling, which knows that a is 5", "ceiling", "train3"),
        ("the selector of `train3`", "selector", "train3"),
        ("the best answer without the examples", "blind", "train1"),
    ):
        yield [label, *_by_shots(trained, "test", reference)]


def arithmetic_validation() -> Rows:
    yield ["right on its own training tasks (%)", *SHOTS]
    for name in TASK_SETS:
        yield [f"`{name}`", *_by_shots(name, "validation")]
    yield ["the ceiling of `train1`", *_by_shots("train1", "validation", "ceiling")]


def arithmetic_probe() -> Rows:
    yield ["the probe names the task (%)", *SHOTS]
    yield from _beside_paper("table3", AT_FOUR_DIGITS)


def arithmetic_one_digit() -> Rows:
    yield ["right on a = 5, at one digit (%)", *SHOTS]
    yield from _beside_paper("table2", AT_ONE_DIGIT)


def arithmetic_task_counts() -> Rows:
    counts = (30, 42, 56, 90)
    yield ["right on a = 5, with 4 shots (%)", *(f"{count} tasks" for count in counts)]
    cells = [f"arithmetic.table4.tasks{count}.4shot" for count in counts]
    for label, study in (("four digits", CELLS), ("one digit", CPU)):
        yield [label, *(beside_paper(study, cell) for cell in cells)]
    of = partial(score, CPU, experiment="exact_match", split="test")
    random = (of(predictor=f"random{count}") for count in counts[:-1])
    yield ["one digit, random sets with every b", *random, ""]


def _runs(study: str) -> list[str]:
    return list(results(study).dropna(subset="seed")["predictor"].unique())


def _exact_match(study: str, run: str) -> list[str]:
    """Return each seed's exact match on its own tasks and on a = 5, and then the selector's on a =
    5."""
    of = partial(by_seed, study, experiment="exact_match")
    selector = of(predictor="selector", reference_for=run, split="test")
    return [*(of(predictor=run, split=split) for split in SPLITS), selector]


def four_digits() -> Rows:
    yield ["exact match (%), by seed", *SPLITS.values(), "the selector", "the paper"]
    for name, tasks in TASK_SETS.items():
        theirs = 100 * published("arithmetic")[f"arithmetic.table2.{name}.4shot"]
        yield [f"`{name}`: {tasks}", *_exact_match(FOUR_DIGITS, f"{name}-4shot"), f"{theirs:.1f}"]
    yield ["`no7`: a ≠ 5, b ≠ 7", *_exact_match(FOUR_DIGITS, "no7-4shot"), ""]


def bridge() -> Rows:
    yield [
        "exact match (%), by seed",
        *SPLITS.values(),
        "the selector",
        "right units, tens, hundreds on a = 5",
    ]
    for run in _runs(BRIDGE):
        rows = results(BRIDGE).query(
            "predictor == @run and split == 'test' and metric == 'accuracy'"
        )
        digits = 100 * rows.query("place <= 2").groupby("place")["value"].mean()
        yield [
            f"`{run}`",
            *_exact_match(BRIDGE, run),
            ", ".join(f"{share:.0f}" for share in digits),
        ]


def probes() -> Rows:
    yield ["the probe names the task (%)", "all", "held out", "held out, with random weights"]
    of = partial(score, PROBES, experiment="probe-controls", metric="probe_accuracy")
    for run in sorted(_runs(PROBES), key=lambda run: run.split("-")[0]):
        scores = (of(predictor=run, split=split) for split in ("all", "held out"))
        random = of(predictor="random_weights", reference_for=run, split="held out")
        yield ["`{}`, {} wide".format(*run.split("-")), *scores, random]


def future_work() -> Rows:
    yield ["study", "run", *SPLITS.values(), "the selector on a = 5"]
    for name in ("wide-coefficients", "three-variables", "architectures", "sixteen-shots", "words"):
        study = f"arithmetic/{name}"
        link = f"[`{name}`](../results/{study}/report.html)"
        for run in _runs(study):
            yield [link, f"`{run}`", *_exact_match(study, run)]
            link = ""


def four_digit_probes() -> Rows:
    yield ["the probe names the task (%), by seed", "all tasks", "held out", "the paper, on all"]
    probed = partial(by_seed, FOUR_DIGITS, metric="probe_accuracy")

    for name, tasks in TASK_SETS.items():
        of = partial(probed, experiment="probe", predictor=f"{name}-4shot")
        theirs = 100 * published("arithmetic")[f"arithmetic.table3.{name}.4shot"]
        held_out = of(split="held out") if name != "train1" else ""
        yield [f"`{name}`: {tasks}", of(split="all"), held_out, f"{theirs:.1f}"]
    for label, name in (("random weights", "random_weights"), ("the raw prompt", "raw_prompt")):
        of = partial(probed, experiment="probe-controls", predictor=name)
        yield [label, of(split="all"), of(split="held out"), ""]


TABLES = [
    arithmetic,
    arithmetic_validation,
    arithmetic_probe,
    arithmetic_one_digit,
    arithmetic_task_counts,
    four_digits,
    bridge,
    probes,
    future_work,
    four_digit_probes,
]
