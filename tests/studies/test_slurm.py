"""Against a real Slurm of one node, which these tests start on this machine's loopback."""

import errno
import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from icl_lab.config.files import to_yaml
from icl_lab.errors import InputError
from icl_lab.studies.slurm.cluster import Cluster
from icl_lab.studies.slurm.node import ArrayElement
from icl_lab.studies.slurm.settings import SlurmSettings
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={scratch}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation={scratch}/state
SlurmdSpoolDir={scratch}/spool
SlurmctldPidFile={scratch}/slurmctld.pid
SlurmdPidFile={scratch}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def ask(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


def queue():
    return ask("squeue", "--noheader", "--array", "--format=%i")


@contextmanager
def started(*command, **keys):
    with subprocess.Popen(command, **keys) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def slurm():
    path = f"{os.environ['PATH']}:/usr/sbin"
    if not shutil.which("slurmctld", path=path) and not os.environ.get("CI"):
        pytest.skip("needs slurmctld, slurmd and munge")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for sockets
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            ports = a.getsockname()[1], b.getsockname()[1]
        host = socket.gethostname().partition(".")[0]
        keys = {"host": host, "ports": ports, "user": getpass.getuser(), "scratch": scratch}
        (scratch / "slurm.conf").write_text(CONFIG.format(**keys))
        (scratch / "munge.key").touch(0o600)
        (scratch / "munge.key").write_bytes(os.urandom(128))
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        environment.setenv("SLURM_CONF", str(scratch / "slurm.conf"))
        environment.setenv("PATH", path)

        munge = [f"--{part}-file={scratch}/munge.{part}" for part in ("key", "pid", "seed")]
        munge += [f"--socket={scratch}/munge.socket", "--foreground", "--force"]
        for daemon in (["munged", *munge], ["slurmctld", "-D"], ["slurmd", "-D"]):
            process = stack.enter_context(subprocess.Popen(daemon))
            stack.callback(process.terminate)
            until((scratch / "munge.socket").exists)
        until(lambda: "idle" in ask("sinfo", "--noheader", "--format=%T"))
        yield
        ask("scancel", f"--user={keys['user']}")
        until(lambda: not queue())


# In a Slurm job this family is slow while the file `hold` exists, and fatal while `crash` does.
PLUGIN = """
import os, time
import icl_lab, submitit

@icl_lab.family(draw=lambda rng, dim: rng.normal(size=dim))
def held(w, x):
    if "SLURM_JOB_ID" in os.environ:
        if os.path.exists("crash"):
            os._exit(1)
        if os.path.exists("hold") and len(x) == 12:  # a training prompt
            open(f"job-{submitit.JobEnvironment().job_id}", "w").close()
            time.sleep(0.03)  # for each of a batch's 8 prompts
    return x @ w
"""


@pytest.fixture
def study(slurm, tmp_path, tiny_keys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("held.py").write_text(PLUGIN)

    def write(**keys):
        analyses = [{"kind": "accuracy", "contexts": 6, "queries": 10, "references": ["majority"]}]
        base = {"plugins": ["held.py"], "base": tiny_keys, "analyses": analyses}
        Path("study.yaml").write_text(to_yaml(base | keys))
        return Study(read_study("study.yaml"), StudyFolder(Path("on slurm")))

    return write


def command(*more):
    arguments = "run", "study.yaml", "--out", "on slurm", "--executor", "slurm", *more
    return started(
        *(sys.executable, "-m", "icl_lab", *arguments),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_a_study_outlasts_ctrl_c_a_cancelled_job_and_a_timeout_with_the_local_results(study, icl):
    keys = {"train.steps": 400, "train.checkpoint_seconds": 10**6}
    wild = {"data": {"families": ["LC"]}, "train": {"lr": 1e20}}
    planned = study(runs={"calm": {"data": {"families": ["held"]}}, "wild": wild}, set=keys)
    folder, steps = planned.run(planned.plan.members[0]).folder, [0]

    def running_job():
        until(lambda: (now := folder.status()).state == "running" and now.step > steps[-1])
        steps.append(folder.status().step)
        return max(Path().glob("job-*"), key=lambda path: path.stat().st_mtime).name[4:]

    Path("hold").touch()
    settings = "slurm.partition=other", "slurm.memory=1g", "slurm.options.comment=$(touch x); y"
    with command(*(f"--set={setting}" for setting in settings)) as first:
        shown = " ".join(ask("scontrol", "show", "job", running_job()))
        first.send_signal(signal.SIGINT)
        first.communicate(timeout=120)
    until(lambda: not queue())
    for part in ("Partition=other", "MinMemoryNode=1G", "TimeLimit=04:00:00", "$(touch x); y"):
        assert part in shown
    assert not Path("x").exists()
    scripts = [path.read_text() for path in Path("on slurm/slurm").glob("*/*submission.sh")]
    assert {"--signal=B:TERM@120" in script for script in scripts} == {True, False}
    assert folder.checkpoint_path.exists()  # though none was due
    steps.append(folder.status().step)

    with command() as second:
        ask("scancel", cancelled := running_job())
        until(lambda: cancelled not in queue())
        steps.append(folder.status().step)
        ask("scontrol", "update", f"JobId={(late := running_job())}", "EndTime=now+2")
        until(lambda: late not in queue())  # by the warning, or by the limit itself
        until(lambda: folder.status().state == "waiting")
        Path("hold").unlink()
        messages = second.communicate(timeout=300)[1]
    assert second.returncode == 1, messages
    assert messages.count("Slurm ended train calm, seed 0 early") == 2
    assert "train wild, seed 0: diverged" in messages

    assert icl("run", "study.yaml", "--out", "local", "--threads", 1, "--device", "cpu")[0] == 1
    assert Path("on slurm/results.csv").read_text() == Path("local/results.csv").read_text()
    weights = Path("local/runs", folder.path.name, "weights.safetensors")
    assert (folder.path / weights.name).read_bytes() == weights.read_bytes()


def test_a_job_that_keeps_dying_is_given_up_and_earlier_jobs_are_waited_for(
    study, icl, monkeypatch
):
    submit, offers = Cluster.submit, []

    def refusing_once(*arguments):
        offers.append(arguments)
        if len(offers) == 2:
            raise InputError("Slurm refused the jobs: busy")
        return submit(*arguments)

    failures, errors = ArrayElement.failures, [OSError(errno.ESTALE, "Stale file handle")] * 2

    def stale_at_first(task):
        if errors:
            raise errors.pop()
        return failures(task)

    monkeypatch.setattr(Cluster, "submit", refusing_once)
    monkeypatch.setattr(ArrayElement, "failures", stale_at_first)
    monkeypatch.setattr("icl_lab.studies.slurm.bundles.LAG_SECONDS", 0)
    planned = study(set={"data.families": ["held"]}, analyses=[])
    Path("crash").touch()
    name = Cluster(planned.folder.path).name
    ask("sbatch", f"--job-name={name}", "--output=/dev/null", "--wrap=sleep 4; touch earlier")
    code, _, messages = icl("run", "study.yaml", "--out", "on slurm", "--executor", "slurm")
    assert code == 1
    assert "Waiting for 1 Slurm" in messages
    assert "3 times with no progress" in messages
    assert "busy. They will be offered again" in messages
    first = min(path.stat().st_mtime for path in Path("on slurm/slurm").glob("*/*submission.sh"))
    assert Path("earlier").stat().st_mtime <= first


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--executor slurm --set slurm.partition=none", "Slurm refused the jobs: .*partition"),
        ("--executor slurm --set slurm.gpus=1", "Slurm refused the jobs: .*gres"),
        ("--executor slurm --device cuda", "slurm.gpus is 0"),
        ("--executor slurm --out 100%", "cannot log to a path with %"),
        ("--executor slrum", "did you mean 'slurm'"),
        ("--set slurm.time=5", "no effect without --executor slurm"),
    ],
)
def test_wrong_settings_name_their_cause(study, icl, arguments, cause):
    study()
    code, _, messages = icl("run", "study.yaml", "--out", "out", *arguments.split())
    assert code == 2
    assert re.search(cause, messages, re.DOTALL)


@pytest.mark.parametrize(
    "keys",
    [
        {"partition": "a\nrm x"},
        {"options": {"comment": "a\nrm x"}},
        {"options": {"a=1\nrm x #": "b"}},
        {"options": {"job_name": "mine"}},
        {"time": "4h"},
        {"memory": 16},
    ],
)
def test_no_setting_can_break_the_batch_script(keys):
    with pytest.raises(InputError):
        SlurmSettings.parse(keys)


def test_references_take_no_gpu():
    keys = {"partition": "gpu", "reference_partition": "cpu", "time": 90, "gpus": 1}
    settings = SlurmSettings.parse(keys | {"options": {"mem_per_gpu": "8G", "qos": "long"}})
    assert settings.sbatch_options(False) == {"partition": "cpu", "time": "90", "qos": "long"}
    assert settings.sbatch_options(True).items() > {("partition", "gpu"), ("gres", "gpu:1")}


@pytest.mark.parametrize("gpus", [0, 1])
def test_references_never_wait_for_a_kind_of_gpu_node(gpus):
    settings = SlurmSettings.parse({"gpus": gpus, "options": {"constraint": "a100"}})
    assert settings.sbatch_options(True)["constraint"] == "a100"
    assert ("constraint" in settings.sbatch_options(False)) == (not gpus)


@pytest.mark.parametrize(
    ("limit", "is_warned"),
    [
        ("9", False),
        ("9:59", False),
        ("0:09:00", False),
        ("10", True),
        ("1:0:0", True),
        ("0-1", True),
    ],
)
def test_only_a_job_with_time_to_spare_is_warned_of_its_limit(limit, is_warned):
    expected = {"signal": "B:TERM@120"} if is_warned else {}
    assert SlurmSettings(time=limit).warning_option() == expected
