"""A setting that changes nothing, or a `where` that picks nothing, is never passed over."""

from pathlib import Path

import pandas as pd
import pytest

import icl_lab
from icl_lab.config.files import parse_yaml
from icl_lab.errors import InputError
from icl_lab.runs.run import Run
from icl_lab.statistics import rules
from icl_lab.studies.study_file import read_study

SCALED = """
import torch, icl_lab
@icl_lab.model
class scaled(torch.nn.Module):
    def __init__(self, dim, **options):
        super().__init__()
        self.K, self.out = options.get("K", 1), torch.nn.Linear(dim, 1)
    def forward(self, xs, ys):
        return self.K * self.out(xs)[..., 0]
@icl_lab.analysis
def told(predictor, prompts, By=1, times=1):
    return {"told": torch.full((len(prompts.x),), By * times)}
"""


def with_scaled(changes):
    Path("mine.py").write_text(SCALED)
    base = {"model": {"kind": "scaled"}, "train": {"steps": 2, "validation_contexts": 2}}
    return {"plugins": ["mine.py"], "base": base} | changes


def test_options_keep_their_case(run_study):
    table = {"where": {"metric": "log_loss", "family": "LC"}, "columns": {"c": {}}}
    table["rows"] = {"large": {"where": {"model.options.k": 50}}}
    changes = {"sweep": {"Model.Options.K": [1, 50]}, "tables": {"t": table}}
    assert run_study(with_scaled(changes))[0] == 0
    losses = pd.read_csv("out/results.csv").query("metric == 'log_loss' and family == 'LC'")
    small, large = losses.set_index("model.options.K")["value"][[1, 50]]
    assert large > 5 * small
    assert f"large & {large:.3f}" in Path("out/tables/t.tex").read_text()


@pytest.mark.parametrize(
    ("parameters", "base", "path", "expected"),
    [
        ("k=1, K=1", {"k": 2}, "K", {"k": 2, "K": 3}),
        ("size=1", {}, "Size", {"size": 3}),
        ("**options", {"K": 2}, "k", {"K": 3}),
    ],
)
def test_an_option_is_spelled_as_its_class_spells_it(icl, parameters, base, path, expected):
    Path("mine.py").write_text(SCALED.replace("dim, **options", f"dim, {parameters}"))
    study = {"plugins": ["mine.py"], "base": {"model": {"kind": "scaled", "options": base}}}
    (member,) = read_study(study, {f"model.options.{path}": 3}).members
    assert member.config.model.options == expected


def test_a_hook_on_a_site_that_is_never_reached_is_refused(icl):
    idle = "super().__init__()\n        self.idle = icl_lab.Site()"
    Path("mine.py").write_text(SCALED.replace("super().__init__()", idle))
    run = {"plugins": ["mine.py"], "model": {"kind": "scaled"}}
    model = icl_lab.train(
        run | {"train": {"steps": 1, "validation_contexts": 2}}, "out", quiet=True
    )
    with pytest.raises(InputError, match=r"the site model\.idle is not reached"):
        model.with_hooks({"model.idle": lambda value: 0 * value}).predict([], [], [[1, 2, 3]])


def test_a_hook_that_gives_no_tensor_is_refused(tiny_keys, tmp_path):
    model = icl_lab.train(tiny_keys, tmp_path, threads=1, quiet=True)
    with pytest.raises(InputError, match="a hook must give"):
        model.with_hooks({"embedding": lambda value: 0}).predict([], [], [[1, 2, 3]])


def test_an_option_that_nothing_reads_is_reported(run_study):
    code, messages = run_study(with_scaled({"sweep": {"model.options.J": [1, 50]}}))
    assert (code, "very same weights" in messages) == (0, True)
    assert "very same weights" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["told", "*", "a.b"])
def test_set_reaches_one_option_of_an_analysis(run_study, name):
    analyses = {"a.b": {"kind": "told", "contexts": 2, "references": [], "options": {"times": 3}}}
    flag = f"--set=analyses.{name}.options.By=2"
    assert run_study(with_scaled({"analyses": analyses}), flag)[0] == 0
    assert set(pd.read_csv("out/results.csv")["value"]) == {6}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sweep: {data.noise: [0.1, 0.4]}\nruns: {n: {data.regime: noisy}}", "sweep.data.noise"),
        ("sweep: {model: [{width: 8}, {width: 16}]}\nset: {model.width: 4}", "sweep.model would"),
        ("sweep: {data.dim: [2, 3], train.snapshots: [2, 3]}", "sweep.train.snapshots would"),
        ("sweep: {data.families: [[LC], [lc]]}", "listed twice|same run"),
        (
            "runs: {a: {data.noise: 0.1}, b: {}, n: {data.regime: noisy}}",
            "a and b are the same model: data.noise",
        ),
    ],
)
def test_runs_that_would_differ_in_name_alone_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_study(parse_yaml(text))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("sweep: {data.noise: [0.1, 0.4], data.regime: [noisy, vanilla]}", ""),
        ("runs: {a: {}, b: {}}", ""),
        ("sweep: {data.families: [[LC], [CC], [linear_classification]]}", "give the same runs"),
        ("runs: {a: {data.dim: 2}, b: {}}\nset: {data.dim: 4}", "written differently in data.dim"),
        ("runs: {a: {data.noise: 0.1}, n: {data.regime: noisy}}", "run a: data.noise has no"),
    ],
)
def test_a_partly_idle_variation_is_a_warning_at_most(capsys, text, warning):
    read_study(parse_yaml(text))
    messages = capsys.readouterr().err
    assert warning in messages if warning else not messages


@pytest.mark.parametrize(
    ("keys", "is_warned"), [({}, False), ({"optimizer": "adam"}, False), ({"muon_lr": 0.02}, True)]
)
def test_a_sweep_of_lr_names_muons_rate_only_where_that_is_set(run_study, keys, is_warned):
    changes = {"sweep": {"train.lr": [0.001, 0.01]}, "base.train": keys}
    code, messages = run_study(changes)
    assert (code, messages.count("train.muon_lr")) == (0, is_warned)


def test_snapshots_that_were_never_kept_are_reported(run_study, icl):
    assert "warning" not in run_study({"analyses.accuracy.kind": "over_training"})[1]
    _, messages = run_study({"analyses.accuracy.kind": "over_training"}, "--set=train.snapshots=8")
    assert "train.snapshots is 8, but has no effect" in messages


def test_new_candidates_are_validated_as_the_finished_ones_were(run_study):
    more = "--set=train.validation_contexts=6"
    assert run_study({"best_over": {"train.lr_scale": [1, 2]}})[0] == 0
    assert run_study({"best_over": {"train.lr_scale": [1, 2]}}, more)[0] == 0
    code, messages = run_study({"best_over": {"train.lr_scale": [1, 2, 4]}}, more)
    assert (code, "on 4 and on 6" in messages) == (2, True)


def test_seeds_for_a_study_that_trains_nothing_are_refused():
    with pytest.raises(InputError, match="--seeds would have no effect"):
        read_study({"trained": "trained:markov/two-states"}, seeds=3)


def test_a_seed_never_leaves_the_results_unmentioned(run_study):
    assert "warning" not in run_study({}, "--seeds=3")[1]
    assert "leave out: base, seed 1; base, seed 2. Give --seeds" in run_study()[1]
    assert "warning" not in run_study({}, "--seeds=3")[1]


def test_added_seeds_come_back_without_a_warning_and_are_never_dropped(run_study, monkeypatch):
    monkeypatch.setattr(Run, "shortfall", lambda run: "")  # these models learn nothing
    monkeypatch.setattr(rules, "LOOKS", (rules.Look(3, 0.01), rules.Look(4, 0.02)))
    never_decided = {"where": {"metric": "accuracy"}, "of": {}, "minus": {}, "above": 0}
    study = {"claims": {"c": {"tests": {"t": never_decided}}}, "base.train.steps": 1}
    for _ in range(2):
        code, messages = run_study(study, "--seeds=auto")
        assert (code, "leave out" in messages) == (0, False)
    code, messages = run_study(study)
    assert (code, "--seeds auto again" in messages) == (2, True)
    assert pd.read_csv("out/claims.csv")["seeds"].tolist() == [4]


def table(where, column=None):
    columns = {"fine": {"where": {"family": "LC"}}, "c": {"where": column or {}}}
    return {"tables": {"t": {"where": where, "rows": {"r": {}}, "columns": columns}}}


@pytest.mark.parametrize(
    ("changes", "message", "is_known_early"),
    [
        (table({"metric": "accuracy"}, {"family": "LCC"}), "did you mean 'LC'?", True),
        (table({"data.dim": 4}) | {"sweep": {"data.dim": [2, 3]}}, "choose from 2, 3", True),
        (table({"data.dim": "2"}) | {"sweep": {"data.dim": [2, 3]}}, "without quotes", True),
        (table({"metric": "acuracy"}), "did you mean 'accuracy'?", True),
        (table({"metric": "accuracy"}, {"flip": 0.2}), "no result has flip 0.2", False),
        (table({"metric": "accuracy"}, {"layer": 0}), "no such result has a layer", False),
    ],
)
def test_a_where_that_picks_nothing_is_refused(run_study, changes, message, is_known_early):
    code, messages = run_study(changes)
    assert (code, message in messages) == (2, True), messages
    assert not (is_known_early and Path("out").exists())


def test_a_listed_value_or_a_claim_that_picks_nothing_is_reported(run_study):
    claim = {"tests": {"t": {"of": {"metric": "log_los"}, "above": 0}}}
    code, messages = run_study(table({"metric": ["accuracy", "acc"]}) | {"claims": {"c": claim}})
    assert code == 0
    assert "tables.t: unknown metric 'acc'" in messages
    assert "claims.c: unknown metric 'log_los'; did you mean 'log_loss'?" in messages


def test_a_cell_that_fits_several_runs_is_refused(run_study):
    runs = {f"m{seed}": {"seed": seed} for seed in range(3)}
    code, messages = run_study(table({"metric": "accuracy", "predictor": "m*"}) | {"runs": runs})
    assert (code, "of m0, m1, m2" in messages) == (2, True)
