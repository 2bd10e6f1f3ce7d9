"""The tables on the blended paper."""

import json
from functools import partial
from itertools import product

from stored import ROOT, Rows, beside_paper, estimate, picked, published, score

LONG, READINGS, CAUSAL = "blended/long", "blended/readings", "blended/causal"
# By the end of a run's name: its label, and the paper's regime that it is a reading of.
REGIMES = {
    "vanilla": ("vanilla", "vanilla"),
    "blended": ("blended, literal", "blended"),
    "dirichlet": ("blended, c = 0.5", "blended"),
    "shares": ("blended, c = 2", "blended"),
    "noisy": ("noisy", "noisy"),
    "noisy30": ("noisy in 30% of prompts", "noisy"),
}


def blended() -> Rows:
    tests = [(1, "LC"), (1, "CC"), (1, "R"), (2, "LC"), (2, "QC"), (2, "R"), (2, "GQ")]
    unseen = {(1, "R"), (2, "GQ")}

    def where(setting: int, family: str) -> dict[str, str]:
        experiment = f"unseen-s{setting}" if (setting, family) in unseen else "seen"
        return {"experiment": experiment, "family": family, "metric": "accuracy"}

    def model(run: str, regime: str, setting: int, family: str) -> str:
        cell = f"blended.table{setting + 1}.{regime}.{family}"
        if (setting, family) in unseen:
            cell = f"blended.table4.setting{setting}.{regime}"
        return beside_paper(LONG, cell, predictor=f"s{setting}-{run}", **where(setting, family))

    yield ["setting, family", *(f"{s}, {f}" + ", unseen" * ((s, f) in unseen) for s, f in tests)]
    for run in ("vanilla", "blended", "dirichlet"):
        label, regime = REGIMES[run]
        yield [label, *(model(run, regime, *test) for test in tests)]
    for label, name in (
        ("the Bayes ceiling", "ceiling"),
        ("the ideal learner of literal blending", "ideal"),
        ("the majority label", "majority"),
    ):
        of = partial(score, LONG, predictor=name)
        yield [label, *(of(reference_for=f"s{s}-blended", **where(s, f)) for s, f in tests)]


def ideal_gaps() -> Rows:
    runs = "vanilla", "blended", "dirichlet", "noisy"
    yield ["under its ideal learner", *(REGIMES[run][0] for run in runs)]
    for label, study, setting in (
        ("`set`, setting 1", LONG, "s1"),
        ("`set`, setting 2", LONG, "s2"),
        ("causal, setting 1", CAUSAL, "s1"),
    ):
        of = partial(score, study, metric="accuracy_shortfall")
        yield [label, *(of(predictor=f"{setting}-{run}") for run in runs)]


def readings() -> Rows:
    levels = {"as written": (0.1, 0.2, 0.3), "stacked": (0.1, 0.26, 0.404)}
    tests = [(1, "LC"), (1, "CC"), (2, "LC"), (2, "QC"), (2, "R")]

    def mean_gap(run: str, flips: tuple[float, ...]) -> str:
        gaps = []
        for (setting, family), (level, flip) in product(tests, enumerate(flips, 1)):
            name = f"s{setting}-{run}"
            ours = picked(READINGS, predictor=name, metric="accuracy", family=family, flip=flip)
            cell = f"blended.table7.setting{setting}-{family}.{REGIMES[run][1]}-flip{level}0"
            gaps.append(abs(ours["value"].mean() - published("blended")[cell]))
        return f"{100 * sum(gaps) / len(gaps):.1f}"

    yield ["mean gap to Table 7", *(f"noise {name}" for name in levels)]
    for run, (label, _) in REGIMES.items():
        yield [label, *(mean_gap(run, flips) for flips in levels.values())]


def causal() -> Rows:
    """Yield setting 1 of the paper's Tables 2 and 4 to 7, and of its Figure 5."""
    runs = "vanilla", "blended", "dirichlet", "noisy"
    accuracy = {"metric": "accuracy", "experiment": "seen"}
    # By a row's label: the paper's cell, with a gap for the regime, and our measurement.
    tests: dict[str, tuple[str, dict[str, object]]] = {}
    for family in ("LC", "CC"):
        tests[f"Table 2: {family}"] = f"table2.{{}}.{family}", accuracy | {"family": family}
    tests["Table 6: R, unseen"] = "table6.setting1.{}", accuracy | {"experiment": "unseen-s1"}
    for family, flip in product(("LC", "CC"), (10, 20, 30)):
        tests[f"Table 7: {family}, {flip}% flipped"] = (
            f"table7.setting1-{family}.{{}}-flip{flip}",
            accuracy | {"experiment": "noise-s1", "family": family, "flip": flip / 100},
        )
    for replaced in (0, 2, 5, 10):
        tests[f"Table 5: read as LC, {replaced} replaced"] = (
            f"table5.{{}}.replace{replaced}",
            {"metric": "share_choosing_LC", "replaced": replaced},
        )
    tests["Figure 5: both functions fitted"] = "", {"experiment": "mixture", "category": "Target"}

    def entry(run: str, cell: str, where: dict[str, object]) -> str:
        if run == "noisy" and where.get("experiment") in (None, "mixture"):
            return ""  # it does not take those tests
        cell, where = f"blended.{cell.format(REGIMES[run][1])}", where | {"predictor": f"s1-{run}"}
        if cell in published("blended"):
            return beside_paper(CAUSAL, cell, **where)
        return score(CAUSAL, **where)

    yield ["causal models, and the paper's in brackets (%)", *(REGIMES[run][0] for run in runs)]
    for label, test in tests.items():
        yield [label, *(entry(run, *test) for run in runs)]


def one_family() -> Rows:
    cells = {"LC alone": "LC", "CC alone": "CC", "Mix": "mix"}
    cells |= {"vanilla": "vanilla", "blended": "blended"}
    yield ["Table 4", *cells]
    yield [
        "R, unseen",
        *(beside_paper(CAUSAL, f"blended.table4.setting1.{cell}") for cell in cells.values()),
    ]


def ceilings() -> Rows:
    tested = {"LC": "s1", "CC": "s1", "QC": "s2", "R": "s2", "GQ": "s2"}
    yield list(tested)
    of = partial(score, LONG, predictor="ceiling", metric="accuracy")
    yield [
        of(
            experiment="unseen-s2" if family == "GQ" else "seen",
            family=family,
            reference_for=f"{setting}-vanilla",
        )
        for family, setting in tested.items()
    ]


def assumed_noise() -> Rows:
    yield ["trained on, tested on", "0.001", "0.01", "0.1"]
    for (setting, family), regime in product({1: "R", 2: "GQ"}.items(), ("vanilla", "blended")):
        where = {"experiment": f"unseen-s{setting}", "reference_for": f"s{setting}-{regime}"}
        scores = (
            score(LONG, predictor=name, metric="accuracy", **where)
            for name in ("ideal at 0.001", "ideal", "ideal at 0.1")
        )
        yield [f"setting {setting} {regime}, {family}", *scores]


def recipe() -> Rows:
    changes = {
        "usual": "the usual recipe, at 3e-3",
        "schedule": "warm-up and decay, with clipping and weight decay",
        "muon": "Muon for the hidden matrices",
        "blocks": "no biases or gains, blocks that start at zero, sinusoidal positions",
        "batch": "batches of 32, and twice the steps",
        "paired": "a token a point: the default",
        "set": "the `set` model, with its own recipe",
    }
    study = "blended/recipe"
    yield ["run", "what changes", "LC (%)", "CC (%)", "seconds"]
    for run, change in changes.items():
        scores = (score(study, predictor=run, metric="accuracy", family=f) for f in ("LC", "CC"))
        folder = picked(study, predictor=run, metric="accuracy", family="LC")["run"].item()
        status = json.loads((ROOT / "results" / study / folder / "status.json").read_text())
        yield [f"`{run}`", change, *scores, f"{status['seconds']:.0f}"]


def best() -> Rows:
    families = "LC", "CC"
    of = partial(estimate, "blended/best", 2, metric="accuracy")
    theirs = (100 * published("blended")[f"blended.table2.vanilla.{one}"] for one in families)
    yield ["accuracy (%), with its 95% interval", *families]
    yield ["that model", *(of(predictor="base", family=one) for one in families)]
    yield ["the paper's, after 300,000 steps", *(f"{value:g}" for value in theirs)]
    yield ["the Bayes ceiling", *(of(predictor="ceiling", family=one) for one in families)]


TABLES = [
    blended,
    ideal_gaps,
    readings,
    causal,
    one_family,
    ceilings,
    assumed_noise,
    recipe,
    best,
]
