"""`train.stop_at`, against the validation curve of the same run without a goal."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import icl_lab
from icl_lab.config.overrides import assign
from icl_lab.errors import InputError
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.runs.validation import Validation
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.cautions import cautions
from icl_lab.studies.study import Study
from icl_lab.training.hardware import Hardware

CPU = Hardware("cpu", 1)
RUN = {
    "data": {"kind": "regression", "dim": 1, "points": 6},
    "model": {"width": 16, "layers": 1},
    "train": {"recipe": "quick", "steps": 60, "validations": 6, "validation_contexts": 30},
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The run without a goal, with a snapshot at each validation."""
    folder = RunFolder(tmp_path_factory.mktemp("whole"))
    (run := Run(read_run_file(RUN, {"train.snapshots": 6}), folder)).train(CPU)
    return run


@pytest.mark.parametrize("pause_at", [0, 13])
def test_a_run_stops_at_the_first_validation_that_meets_its_goal(whole, tmp_path, pause_at):
    errors = whole.folder.metrics().query("metric == 'error'").set_index("step")["value"]
    level = errors[30] + 1e-6
    assert errors[:2].min() > level
    goal = {"train.stop_at": {"metric": "Error", "below": level}}
    run = Run(read_run_file(RUN, goal), RunFolder(tmp_path / "out"))
    run.train(CPU, must_pause=lambda step: step == pause_at)
    if pause_at:
        run.folder.write_snapshot(45, whole.folder.weights())  # as a lost attempt may leave
    run.train(CPU)

    status = json.loads((run.folder.path / "status.json").read_text())
    assert [status[key] for key in ("state", "step", "goal_step")] == ["done", 30, 30]
    torch.testing.assert_close(run.folder.weights(), whole.folder.weights(30), rtol=0, atol=0)
    assert (run.folder.kept_steps(), run.folder.metrics()["step"].max()) == ([15, 30], 30)
    child = read_run_file({"train": {"start_from": str(run.folder.path)}})
    assert child.ancestors[-1].step == 30


def test_a_run_that_never_gets_there_takes_all_its_steps_and_says_so(whole, icl):
    goal = {"train.stop_at": {"metric": "loss", "below": 1e-9}}
    Path("run.yaml").write_text(json.dumps(assign(RUN, goal)))
    code, _, messages = icl("train", "run.yaml", "--out", "out")
    run = Run.open(Path("out"))
    assert (code, run.folder.status().step, run.folder.status().goal_step) == (0, 60, None)
    assert run.folder.status().digest == whole.folder.status().digest
    assert "Never met its goal" in messages


def test_every_training_family_must_meet_the_goal_and_no_test_has_a_say(tiny, tiny_sums):
    def meets(make, scores, metric="accuracy"):
        config = make({"train.stop_at": {"metric": metric, "above": 0.9}})
        validation = Validation(config.data, config.train)
        rows = validation.score(config.new_network()).assign(value=0.0)
        rows.loc[rows["metric"] == metric, "value"] = scores
        return validation.meets_goal(rows)

    assert [meets(tiny, scores) for scores in ([0.9, 0.95], [1, 0.85])] == [True, False]
    assert [meets(tiny_sums, scores) for scores in ([0.95, 0], [0.85, 1])] == [True, False]
    assert meets(tiny, [1, 2], "log_loss")  # which is validated only for the goal's sake


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ({"metric": "accuracy", "above": 0.9}, "regression has no metric 'accuracy'; .*error"),
        ({"metric": "zero", "below": 1}, "has no metric 'zero'"),
        ({"metric": "error", "below": -1}, "never -1"),
        ({"metric": "error"}, "either above or below"),
        ({"metric": "error", "above": 1, "below": 2}, "either above or below"),
        ({"below": 2}, "metric: this key is missing"),
    ],
)
def test_a_wrong_goal_is_refused(tmp_path, goal, cause):
    with pytest.raises(InputError, match=f"stop_at.*{cause}"):
        icl_lab.train(RUN, tmp_path / "out", set={"train.stop_at": goal})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("goal", "advised"),
    [
        ({"metric": "accuracy", "above": 0.9}, []),
        ({"metric": "accuracy", "below": 0.9}, ["`above`"]),
        ({"metric": "log_loss", "above": 0.3}, ["`below`"]),
        ({"metric": "loss", "below": 0.3}, []),
    ],
)
def test_a_goal_of_getting_worse_is_warned_of(tiny, tmp_path, goal, advised):
    study = Study.of_one(Run(tiny({"train.stop_at": goal}), RunFolder(tmp_path / "out")))
    assert [caution.split()[-1] for caution in cautions(study)] == advised


def test_validation_is_part_of_the_id_of_a_run_with_a_goal():
    goal = {"train.stop_at": {"metric": "error", "below": 0.5}}
    changes = [{}, goal, goal | {"train.validations": 3}, goal | {"train.validation_contexts": 9}]
    assert len({read_run_file(RUN, one).id for one in changes}) == 4


SCRIPT = """
import os, torch, icl_lab
from icl_lab.training.trainer import Trainer

@icl_lab.optimizer
class Noisy(torch.optim.SGD):
    def step(self):
        for weight in self.param_groups[0]["params"]:
            weight.data += 1e-3 * torch.randn_like(weight)

def noting(self, prompts, advance=Trainer.advance):
    advance(self, prompts)
    with open(f"rank{os.environ['RANK']}", "w") as file:
        print(self.step, self.network.out.weight.tolist(), file=file)

Trainer.advance = noting
icl_lab.train("run.yaml", "out", device="cpu")
"""


@pytest.mark.slow
def test_two_processes_stop_together_with_the_same_weights(tmp_path):
    keys = {"train.stop_at": {"metric": "error", "below": 100}, "train.optimizer": "Noisy"}
    (tmp_path / "run.yaml").write_text(json.dumps(assign(RUN, keys)))
    (tmp_path / "script.py").write_text(SCRIPT)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    done = subprocess.run(
        [*launcher, "--local-addr", "127.0.0.1", "script.py"],
        cwd=tmp_path,
        env=os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    leader, follower = ((tmp_path / f"rank{rank}").read_text() for rank in (0, 1))
    assert (leader.split()[0], leader) == ("10", follower)
