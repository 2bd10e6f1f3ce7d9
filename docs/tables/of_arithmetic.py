"""The tables on the arithmetic paper."""

from functools import partial

from stored import Rows, beside_paper, estimate, published, results, score, verdicts

SHOTS = (0, 1, 2, 4, 8)
TASK_SETS = {"train1": "all tasks", "train2": "a ≠ 5", "train3": "a, b ≠ 5"}
SPLITS = {"validation": "its own tasks", "test": "a = 5"}


def _by_shots(table: str, corner: str) -> Rows:
    yield [corner, *(f"{shots} shot{'s' * (shots != 1)}" for shots in SHOTS)]
    for name, tasks in TASK_SETS.items():
        cells = (f"arithmetic.{table}.{name}.{shots}shot" for shots in SHOTS)
        yield [f"`{name}`: {tasks}", *(beside_paper("arithmetic", cell) for cell in cells)]


def arithmetic() -> Rows:
    yield from _by_shots("table2", "trained on")
    for label, name, trained in (
        ("the ceiling, which knows that a is 5", "ceiling", "train3"),
        ("the best-fitting task of `train3`", "selector", "train3"),
        ("the best answer without the context", "blind", "train1"),
    ):
        of = partial(score, "arithmetic", experiment="exact_match", split="test", predictor=name)
        yield [label, *(of(reference_for=f"{trained}-{shots}shot") for shots in SHOTS)]


def arithmetic_validation() -> Rows:
    yield ["on its own training tasks", *next(_by_shots("table2", ""))[1:]]
    of = partial(score, "arithmetic", experiment="exact_match", split="validation")
    for name in TASK_SETS:
        yield [f"`{name}`", *(of(predictor=f"{name}-{shots}shot") for shots in SHOTS)]
    best = (of(predictor="ceiling", reference_for=f"train1-{shots}shot") for shots in SHOTS)
    yield ["the ceiling of `train1`", *best]


def arithmetic_probe() -> Rows:
    return _by_shots("table3", "a probe at EOS names the task")


def arithmetic_task_counts() -> Rows:
    counts = (30, 42, 56, 90)
    yield ["4 shots, a = 5", *(f"{count} tasks" for count in counts)]
    cells = (f"arithmetic.table4.tasks{count}.4shot" for count in counts)
    yield ["the paper's sets", *(beside_paper("arithmetic", cell) for cell in cells)]
    of = partial(score, "arithmetic", experiment="exact_match", split="test")
    yield ["random sets with every b", *(of(predictor=f"random{n}") for n in counts[:-1]), ""]


def four_digits() -> Rows:
    yield ["exact match (%)", "seed", "its own tasks", "a = 5", "the paper", "the selector"]
    of = partial(estimate, "arithmetic/four-digits", experiment="exact_match")
    models = results("arithmetic/four-digits").dropna(subset="seed")[["predictor", "seed"]]
    for run, seed in models.drop_duplicates().astype({"seed": int}).itertuples(index=False):
        name = run.removesuffix("-4shot")
        scores = (of(predictor=run, seed=seed, split=split) for split in SPLITS)
        theirs = 100 * published("arithmetic")[f"arithmetic.table2.{name}.4shot"]
        selector = of(predictor="selector", reference_for=run, split="test")
        yield [f"`{name}`: {TASK_SETS[name]}", str(seed), *scores, f"{theirs:.1f}", selector]


def future_work() -> Rows:
    yield ["study", "run", "its own tasks", "a = 5", "the selector on a = 5"]
    names = "long-operands architectures wide-coefficients three-variables sixteen-shots words"
    for name in names.split():
        study = f"arithmetic/{name}"
        of = partial(score, study, experiment="exact_match")
        link = f"[`{name}`](../results/{study})"
        for run in results(study).dropna(subset="seed")["predictor"].unique():
            scores = (of(predictor=run, split=split) for split in ("validation", "test"))
            selector = of(predictor="selector", reference_for=run, split="test")
            yield [link, f"`{run}`", *scores, selector]
            link = ""


def arithmetic_verdicts() -> Rows:
    return verdicts("arithmetic")


TABLES = [
    arithmetic,
    arithmetic_validation,
    arithmetic_probe,
    arithmetic_task_counts,
    four_digits,
    future_work,
    arithmetic_verdicts,
]
