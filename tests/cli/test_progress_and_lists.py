import io
import json
import re
from pathlib import Path

import pytest
from rich.console import Console
from rich.progress import Progress

import icl_lab
from icl_lab.analyses.kinds import ANALYSES
from icl_lab.api import progress as observer
from icl_lab.api.displays import Terminal
from icl_lab.api.time_left import TimeLeft
from icl_lab.runs.run import Run
from icl_lab.runs.task_kinds import TASKS
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.status import Status
from icl_lab.studies.jobs import TrainJob
from icl_lab.studies.study_file import read_study


@pytest.fixture
def job(tiny, tmp_path):
    def make(name, steps, status=None):
        run = Run(tiny({"train.steps": steps}), RunFolder(tmp_path / name))
        if status:
            run.folder.write_status(status)
        return TrainJob(name, run)

    return make


def test_time_left_follows_a_runs_own_steps_and_is_not_promised_from_a_sliver(job):
    clock, waiting = TimeLeft(), job("waiting", 2000)
    clock.note_running(begun := job("begun", 1000, Status("running", 3, 0.5)))
    assert clock.of_each([begun, waiting]) is None
    clock.note_running(job("begun", 1000, Status("running", 100, 10)))
    assert clock.of_each([begun, waiting]) == pytest.approx([90, 200])
    clock.started["waiting"] = clock.started["begun"] - 1000  # overdue, with no step to go by
    assert clock.of_each([waiting]) == pytest.approx([800], abs=60)


def test_a_terminal_shows_each_running_models_loss_and_time_left(job):
    progress = Progress(console=Console(file=io.StringIO(), force_terminal=True))
    running = [
        job("a", 1000, Status("running", 100, 10, loss=0.25)),
        job("b", 1000, Status("running", 500, 50, loss=0.125)),
    ]
    observer.Progress(Terminal(progress), print).running(running, [job("c", 1000)])
    assert {task.description: task.fields["note"] for task in progress.tasks} == {
        "all the work": "3 jobs to finish, about 2.0 min left",
        "a": "loss 0.25, about 90 s left",
        "b": "loss 0.125, about 50 s left",
    }


@pytest.mark.parametrize("command", ["train", "run"])
def test_a_log_has_one_line_for_each_validation(icl, tiny_keys, blank_figures, command):
    Path("in.yaml").write_text(json.dumps(tiny_keys if command == "train" else {"base": tiny_keys}))

    def log():
        messages = icl(command, "in.yaml", "--out", "out", "--threads", 1)[2]
        assert command == "train" or "step" not in messages
        return messages if command == "train" else Path("out/log.txt").read_text()

    logged = re.findall(r"step (\d+)/8, loss ([\d.]+), accuracy [\d.]+ on LC", log())
    folder = Path("out") if command == "train" else next(Path("out/runs").iterdir())
    losses = RunFolder(folder).metrics().query("metric == 'loss'")
    assert [int(step) for step, _ in logged] == [4, 8]
    assert [float(loss) for _, loss in logged] == pytest.approx(list(losses["value"]), abs=1e-3)
    assert log().count("step 4/8") == (command == "run")  # none is added


def test_version(icl):
    assert icl("--version")[:2] == (0, f"icl-lab {icl_lab.__version__}\n")


def test_each_list_names_what_a_file_can_then_use(icl):
    def names(what):
        return [line.split()[0] for line in icl("list", what)[1].splitlines()]

    assert names("Tasks") == list(TASKS.built_ins)
    assert names("analyses") == list(ANALYSES.built_ins)
    assert {"LC", "GQ", "relu"} < set(names("families"))
    assert {"set", "decoder", "mamba2"} < set(names("models"))
    assert {"ceiling", "bigram", "knn"} < set(names("references"))
    assert "blended/demo" in names("studies")
    assert "blended/claims" not in names("studies")
    assert read_study({"base": {"data": {"families": names("families")[:5]}}}).members
    assert icl("list", "modles")[::2] == (2, "icl: unknown list 'modles'; did you mean 'models'?\n")


def test_the_lists_have_a_users_plug_ins(icl):
    ball = Path(__file__).parents[2] / "examples/ball.py"
    assert re.search(r"^  ball +Your own family", icl("list", "--plugin", ball)[1], re.MULTILINE)
