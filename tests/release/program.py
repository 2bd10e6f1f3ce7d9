"""A user's program that calls on every public name, command, flag and site of release 0.1.0.

It writes into the current folder. Later releases must run it unchanged.
"""

import io
import json
import runpy
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import torch
import yaml

import icl_lab

PLUGIN = """
import torch
import icl_lab

@icl_lab.family(prior=lambda dim: torch.distributions.Normal(torch.zeros(dim), 1))
def plane(w, x):
    return x @ w

@icl_lab.model
class blind(torch.nn.Module):
    def __init__(self, dim, width):
        super().__init__()
        self.read, self.out = torch.nn.Linear(dim, width), torch.nn.Linear(width, 1)
        self.hidden = icl_lab.Site()

    def forward(self, xs, ys):
        return self.out(self.hidden(self.read(xs)))[..., 0]

@icl_lab.predictor
def always_one(x, y, queries):
    return torch.ones(len(queries))

@icl_lab.analysis
def mean_answer(predictor, prompts, times=1):
    answers = predictor.predict(prompts.x, prompts.y, prompts.queries)
    return {"answer": times * answers.predictions.mean(1)}
"""
THEIR_CONFIG = """
model: {family: gpt2, n_dims: 4, n_positions: 12, n_embd: 16, n_layer: 2, n_head: 2}
training:
  task: linear_regression
  data: gaussian
  curriculum:
    dims: {start: 2, end: 4, inc: 1, interval: 3}
    points: {start: 5, end: 9, inc: 2, interval: 3}
"""
TRAIN = {"steps": 2, "batch_size": 4, "validations": 1, "validation_contexts": 2, "snapshots": 2}
RUN = {"data": {"points": 5}, "model": {"width": 8, "layers": 2}, "train": TRAIN}
OWN_RUN = {
    "data": {"families": ["plane"], "points": 5},
    "model": {"kind": "blind", "options": {"width": 4}},
    "train": TRAIN,
}
ANALYSIS = {"kind": "mean_answer", "options": {"times": 3}, "references": ["always_one"]}
STUDY = {"plugins": ["own.py"], "base": OWN_RUN, "analyses": [ANALYSIS]}


def icl(line, exit_code=0):
    """Runs a command as `python -m icl_lab` does, and returns all that it prints."""
    sys.argv, printed = ["icl", *line.split()], io.StringIO()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            runpy.run_module("icl_lab", run_name="__main__")
    except SystemExit as stop:
        if stop.code != exit_code:
            raise AssertionError(f"icl {line}: exit {stop.code}\n{printed.getvalue()}") from None
    return printed.getvalue()


def raises(kind, function, *arguments, **keys):
    try:
        function(*arguments, **keys)
    except kind:
        return True
    return False


Path("own.py").write_text(PLUGIN)
Path("theirs.yaml").write_text(THEIR_CONFIG)
Path("run.yaml").write_text(yaml.safe_dump(RUN))
Path("study.yaml").write_text(yaml.safe_dump(STUDY))

# Sampling, training and predicting.
assert isinstance(icl_lab.__version__, str)
prompts = icl_lab.sample(RUN, 3, seed=1, step=2)
assert isinstance(prompts, icl_lab.Prompts)
assert prompts.x.shape == (3, 4, 3)
assert prompts.y.equal(prompts.clean_y)
assert prompts.targets.shape == prompts.queries.shape[:2] == (3, 1)
asked = prompts.x, prompts.y, prompts.queries

model = icl_lab.train(RUN, "model", set={"seed": 2}, threads=1, device="cpu", quiet=True)
answers = model.predict(*asked)
assert isinstance(model, icl_lab.Predictor)
assert isinstance(answers, icl_lab.Answers)
assert answers.probabilities.allclose(answers.logits.double().sigmoid())
assert answers.predictions.bool().equal(answers.logits > 0)
alone = model.predict(*(part[0].tolist() for part in asked))
assert alone.logits.allclose(answers.logits[0], atol=1e-5)
assert not icl_lab.load("model@1").predict(*asked).logits.equal(answers.logits)
assert icl_lab.load("knn", kind="regression").predict(*asked).logits is None
assert "effective_particles" in icl_lab.load("bayes:run.yaml").predict(*asked).diagnostics
assert raises(icl_lab.InputError, icl_lab.load, "nowhere")
diverging = {"train.lr": 1e9, "train.warmup_steps": 0}
assert raises(icl_lab.WorkError, icl_lab.train, RUN, "diverged", set=diverging, quiet=True)

# Sites. That of `hf`, eos, is read from a stored run by test_release.py.
SUMS = {"kind": "arithmetic", "digits": 1, "shots": 2}
ATTENTION = ["attention.heads", "attention.pattern", "residual"]
for kind, data, stacks in [
    ("tuned", RUN["data"], {"layers": ["heads", "pattern", "residual"]}),
    ("gpt2", RUN["data"], {"layers": ["heads", "pattern", "residual"]}),
    ("set", RUN["data"], {"layers": ["heads", "residual"]}),
    ("decoder", SUMS, {"layers": ATTENTION}),
    ("encoder_decoder", SUMS, {"encoder": ATTENTION, "decoder": ATTENTION}),
    ("encoder_decoder", SUMS, {"decoder": ["cross.heads", "cross.pattern"]}),
]:
    run = RUN | {"data": data, "model": RUN["model"] | {"kind": kind, "heads": 2}}
    one, batch = icl_lab.train(run, kind, threads=1, quiet=True), icl_lab.sample(run, 3)
    names = [f"{stack}.{n}.{part}" for stack in stacks for part in stacks[stack] for n in (0, 1)]
    for site in ["embedding", *names]:
        assert site in one.sites
        held = one.activations(site, batch.x, batch.y, batch.queries)
        assert held.ndim == (4 if site.endswith(("heads", "pattern")) else 3)
assert batch.tasks.shape == (3, 2)
silenced = model.with_hooks({"layers.1.residual": torch.zeros_like})
assert not silenced.predict(*asked).logits.equal(answers.logits)

# A study, with a plug-in of each role.
results = icl_lab.run(
    "study.yaml",
    "study",
    set={"analyses.*.contexts": 3},
    seeds=2,
    threads=1,
    device="cpu",
    executor="local",
    quiet=True,
)
assert isinstance(results, icl_lab.Results)
table = icl_lab.Results("study").table
assert table.query("predictor == 'always_one'")["value"].tolist() == [3]
assert results.claims.empty
assert any(name.startswith("mean_answer") for name in results.figures())
name = table.query("predictor != 'always_one'")["predictor"].iloc[0]
assert results.load(name, seed=1).activations("model.hidden", *asked).shape == (3, 5, 4)

# The command.
on_cpu = "--threads 1 --device cpu"
assert "Trained" in icl(f"train run.yaml --out again --set seed=2 {on_cpu}")
icl("train run.yaml --out never --dry-run")
icl(f"run study.yaml --out study --seeds 2 --set analyses.*.contexts=4 --executor local {on_cpu}")
assert icl_lab.Results("study").table["n"].eq(4).all()
icl("run study.yaml --out never --dry-run")
flags = f"--out never --seeds 1 --set train.steps=2 --executor local --dry-run {on_cpu}"
assert "linear" in icl(f"reproduce regression --profile smoke {flags}")
assert not Path("never").exists()
assert "done" in icl("status study")
assert "again/report.html" in icl("report again")

Path("prompts.jsonl").write_text(icl("sample run.yaml --count 1 --seed 1"))
assert icl("predict again prompts.jsonl") == icl("predict model prompts.jsonl")
own = next(Path("study/runs").iterdir())
for predictor in [
    f"{own} --plugin own.py",
    "bayes:run.yaml --assumed-noise 0.1",
    "selector:run.yaml",
    "knn --kind functions",
    "python:own:always_one",
]:
    assert json.loads(icl(f"predict {predictor} prompts.jsonl"))["predictions"] in ([0], [1])

icl("import theirs.yaml --out imported")
assert icl_lab.sample("imported/run.yaml", 1).x.shape == (1, 4, 4)
# The benchmark takes minutes, so it gets its flags and a folder that it must refuse.
assert "holds other files" in icl(f"bench --full --out model {on_cpu}", exit_code=2)
