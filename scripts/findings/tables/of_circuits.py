"""The tables on the two questions about circuits."""

from stored import Rows, by_seed, results

STUDY = "circuits"
FAMILIES = "LC", "CC"


def shared_heads() -> Rows:
    yield [
        "model",
        "seed",
        "the head most needed",
        "accuracy lost without it (LC, CC)",
        "its patching effect (%)",
        "its effect through no other head (%)",
        "the top head's patching effect (%)",
        "correlation of LC's and CC's patching effects",
    ]
    drops = results(STUDY).query("experiment == 'zeroed' and metric == 'accuracy_drop'")
    for (run, seed), rows in drops.groupby(["predictor", "seed"]):
        layer, head = rows.groupby(["layer", "head"])["value"].sum().idxmax()
        model, of_head = {"predictor": run, "seed": seed}, {"layer": layer, "head": head}
        columns = [
            {"experiment": "zeroed", "metric": "accuracy_drop", **of_head},
            {"experiment": "patched", "metric": "patching_effect", **of_head},
            {"experiment": "direct", "metric": "patching_effect", **of_head},
            {"experiment": "patched", "metric": "top_head_effect"},
        ]
        cells = [
            ", ".join(by_seed(STUDY, 0, family=family, **model, **column) for family in FAMILIES)
            for column in columns
        ]
        correlation = by_seed(
            STUDY, 2, 1, experiment="patched", metric="effect_correlation", **model
        )
        yield [
            f"`{run}`",
            f"{seed:.0f}",
            f"layer {layer:.0f}, head {head:.0f}",
            *cells,
            correlation,
        ]


def lost_coefficient() -> Rows:
    yield ["by seed (%)", "probe, layer 4", "layer 5", "layer 6", "lens, layer 5", "layer 6"]
    for run in ("train2", "train3"):
        for tasks, probed, tested in (
            ("its tasks", "trained", "validation"),
            ("a = 5", "held out", "test"),
        ):
            probe = {"experiment": "probe", "metric": "probe_accuracy", "split": probed}
            lens = {"experiment": "lens", "metric": "accuracy", "split": tested}
            cells = [(probe, 4), (probe, 5), (probe, 6), (lens, 5), (lens, 6)]
            yield [
                f"`{run}`, {tasks}",
                *(by_seed(STUDY, 0, predictor=run, layer=n, **of) for of, n in cells),
            ]


TABLES = shared_heads, lost_coefficient
