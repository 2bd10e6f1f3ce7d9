"""Windows, macOS, containers and NFS, by stand-ins."""

import errno
import io
import os
import shutil
import signal
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
import safetensors.torch
import torch

import icl_lab
from icl_lab.cli.app import main
from icl_lab.config.files import parse_yaml
from icl_lab.errors import InputError, WorkError
from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware, core_count
from icl_lab.training.workers import worker_pool

CPU = Hardware("cpu", 1)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or sends signals")


@pytest.fixture
def refusing(monkeypatch):
    """Makes the file system refuse, as Windows does, to replace or delete some files."""
    monkeypatch.setattr(files, "RETRY_SECONDS", (0, 0, 0))

    def install(is_refused):
        def guarded(call):
            def stand_in(*paths, **keys):
                if is_refused(Path(paths[-1])):
                    raise PermissionError(errno.EACCES, "Access is denied")
                return call(*paths, **keys)

            return stand_in

        for name in ("replace", "unlink"):
            monkeypatch.setattr(os, name, guarded(getattr(os, name)))

    return install


def is_open_or_mapped(path):
    opened = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
    return str(path) in opened or f"{path}\n" in Path("/proc/self/maps").read_text()


@on_linux
def test_a_resumed_run_saves_where_a_mapped_file_cannot_be_replaced(tiny, tmp_path, refusing):
    config = tiny({"train.checkpoint_seconds": 0})
    whole, cut = (Run(config, RunFolder(tmp_path / name)) for name in "ab")
    whole.train(CPU)
    refusing(is_open_or_mapped)
    cut.train(CPU, must_pause=lambda step: step == 3)
    cut.train(CPU)
    assert cut.folder.status().digest == whole.folder.status().digest
    assert not cut.folder.checkpoint_path.exists()


@pytest.mark.parametrize("refusals", [2, 4], ids=["for a moment", "through every retry"])
def test_a_reader_of_the_status_never_fails_a_run(tiny, tmp_path, refusing, refusals):
    left = iter(range(refusals))
    refusing(lambda path: path.name == "status.json" and next(left, None) is not None)
    run = Run(tiny(), RunFolder(tmp_path))
    run.train(CPU)
    assert (run.folder.status().state, next(left, None)) == ("done", None)


def test_a_stale_handle_is_read_again(tmp_path, monkeypatch):
    files.write_json(tmp_path / "status.json", 7)
    read, errors = Path.read_bytes, [OSError(errno.ESTALE, "Stale file handle")]

    def once_stale(path):
        if errors:
            raise errors.pop()
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", once_stale)
    assert (files.read_json(tmp_path / "status.json"), errors) == (7, [])


def test_tensors_are_saved_with_no_copy_and_the_usual_permissions(tmp_path):
    weight, small = torch.rand(1000, 1000), torch.rand(4, 2)
    tensors = {"large": weight, "tied": small, "again": small, "turned": small.T}
    files.write_tensors(tmp_path / "first.safetensors", {"a": small})  # which loads modules
    tracemalloc.start()
    files.write_tensors(path := tmp_path / "weights.safetensors", tensors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.nbytes / 2
    torch.testing.assert_close(safetensors.torch.load_file(path), tensors, rtol=0, atol=0)
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert len(list(tmp_path.iterdir())) == 3


def test_a_full_disk_is_named_while_a_trained_run_is_copied(tiny, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Run(tiny(), RunFolder(tmp_path / "a")).train(CPU)
    monkeypatch.setattr(shutil, "copyfile", full)
    with pytest.raises(WorkError, match="No space left on device"):
        icl_lab.run({"trained": {"a": str(tmp_path / "a")}}, tmp_path / "out")
    assert not list((tmp_path / "out/runs").iterdir())


def test_output_survives_a_code_page_without_the_multiplication_sign(icl, tiny_keys, monkeypatch):
    Path("run.yaml").write_text(str(tiny_keys))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp437"))
    monkeypatch.setattr(sys, "argv", ["icl", "train", "run.yaml", "--dry-run"])
    with pytest.raises(SystemExit) as stop:
        main()
    sys.stdout.flush()
    assert (stop.value.code, b"Estimated time" in output.getvalue()) == (0, True)


def test_auto_never_takes_a_device_that_has_never_been_run(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert (Hardware.choose("auto").device, Hardware.choose("mps").device) == ("cpu", "mps")


@on_linux
def test_a_containers_quota_limits_the_cores(monkeypatch):
    quota, exists, opened = "/sys/fs/cgroup/cpu.max", os.path.exists, open
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    with monkeypatch.context() as patch:
        patch.setattr(
            "builtins.open",
            lambda path, *more: (
                io.StringIO("300000 100000") if path == quota else opened(path, *more)
            ),
        )
        assert core_count() == 3


@on_linux
@pytest.mark.slow
@pytest.mark.usefixtures("spawned_workers")
def test_ctrl_c_does_not_reach_a_worker_that_is_starting(capfd):
    with worker_pool(1) as pool:
        answer = pool.submit(abs, -1)
        (worker,) = pool._processes
        while not answer.done():
            os.kill(worker, signal.SIGINT)
            with suppress(TimeoutError):
                answer.exception(0.05)
    assert (answer.result(), capfd.readouterr().err) == (1, "")


@pytest.mark.parametrize("value", ["!!int [1]", "!!bool maybe", "!!timestamp x", "!!float ''"])
def test_a_value_that_does_not_fit_its_tag_is_refused(value):
    with pytest.raises(InputError, match="line 2: this value is no valid"):
        parse_yaml(f"a: 1\nseed: {value}")


def test_an_empty_run_file_is_mentioned(icl):
    Path("run.yaml").write_text("# nothing yet\n")
    code, _, messages = icl("sample", "run.yaml", "--count", 1)
    assert (code, "run.yaml is empty" in messages) == (0, True)
