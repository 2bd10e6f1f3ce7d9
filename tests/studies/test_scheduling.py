import concurrent.futures.process
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from icl_lab.runs.run import Run
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.jobs import TrainJob, jobs_left
from icl_lab.studies.scheduling import WorkerGroup, groups_on_accelerators, idle_workers, perform
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.tasks.functions import bayes
from icl_lab.training import hardware
from icl_lab.training.hardware import Hardware
from icl_lab.training.workers import worker_pool


def jobs_of(base, folder):
    plan = read_study({"base": base, "analyses": [{"kind": "accuracy"}]}, seeds=8)
    return jobs_left(Study(plan, StudyFolder(folder)))


def test_models_take_every_gpu_and_references_the_other_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    jobs = jobs_of({}, tmp_path)
    groups = groups_on_accelerators(jobs, Hardware("cuda", 12))
    shape = [(group.hardware.device, group.workers) for group in groups]
    assert shape == [("cuda:0", 3), ("cuda:1", 3), ("cpu", 6)]
    assert [job.config.seed for job in groups[1].next_turn(jobs)] == [0, 1, 2, 3]  # of eight
    assert groups[1].hardware_for(jobs[:4]) == Hardware("cuda:1", 6)
    assert idle_workers(groups[:2], [groups[0]]) == [groups[n] for n in (1, 0, 1, 0, 1)]
    assert {job.table.is_reference for job in groups[2].next_turn(jobs)} == {True}
    assert not groups[0].next_turn(jobs[8:])  # its tests wait for their runs


@pytest.mark.parametrize(
    ("base", "at_once"),
    [
        ({}, 8),
        ({"data": {"kind": "functions", "points": 9}, "model": {"mixer": "gru"}}, 1),
        ({"train": {"cuda_graph": False}}, 1),
        ({"train": {"micro_batch_size": 4}}, 1),
    ],
)
def test_only_runs_that_replay_a_graph_share_a_worker(base, at_once, tmp_path):
    jobs = jobs_of(base, tmp_path)
    gpu, _ = groups_on_accelerators(jobs, Hardware("cuda:0", 12))
    assert len(gpu.next_turn(jobs)) == at_once


def test_a_resumed_run_takes_the_gpu_of_its_worker(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    Hardware("cuda:1", 1).resuming("cuda:0", 1).activate()
    assert chosen == ["cuda:1"]


def test_a_large_model_has_a_gpu_to_itself(tmp_path):
    jobs = jobs_of({"model": {"width": 512, "layers": 12}}, tmp_path)
    gpu, cpu = groups_on_accelerators(jobs, Hardware("cuda:1", 12))
    assert (gpu.hardware.device, gpu.workers, cpu.workers) == ("cuda:1", 1, 11)
    assert len(gpu.next_turn(jobs)) == 1


def test_runs_side_by_side_end_as_they_do_alone_and_one_may_fail(tiny, tmp_path, monkeypatch):
    """On a CPU, with no streams."""
    monkeypatch.setattr(torch.cuda, "Stream", lambda: None)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    configs = [tiny(), tiny({"train.lr": 1e20}), tiny({"seed": 1, "train.steps": 5})]
    runs = [Run(config, RunFolder(tmp_path / config.id)) for config in configs]
    errors = perform([TrainJob("", run) for run in runs], Hardware("cpu", 1))
    assert ["diverged" in error for error in errors] == [False, True, False]
    for run in runs[::2]:
        alone = Run(run.config, RunFolder(tmp_path / f"alone-{run.config.id}"))
        alone.train(Hardware("cpu", 1))
        assert run.folder.status().digest == alone.folder.status().digest


def test_a_cuda_graph_on_a_cpu_is_a_warning_only_if_asked_for(tiny, capsys):
    tiny().new_trainer(Hardware("cpu", 1))
    assert not capsys.readouterr().err
    assert tiny({"train.cuda_graph": True}).new_trainer(Hardware("cpu", 1)).graph is None
    assert "train.cuda_graph has no effect on cpu" in capsys.readouterr().err


def test_references_in_one_turn_sample_each_posterior_once_and_score_as_alone(
    tmp_path, monkeypatch
):
    sampled, sample, cpu = [], bayes.sample, Hardware("cpu", 1)
    monkeypatch.setattr(bayes, "sample", lambda *given: sampled.append(given) or sample(*given))
    analysis = {"kind": "accuracy", "contexts": 3, "queries": 5}
    plan = read_study({"base": {"data": {"points": 4}}, "analyses": [analysis]})
    jobs = [job for job in jobs_left(Study(plan, StudyFolder(tmp_path))) if not job.uses_network]
    turn = max((WorkerGroup(cpu, 1).next_turn(jobs[start:]) for start in range(len(jobs))), key=len)
    assert {job.table.subject.kind for job in turn} == {"ideal", "selector", "ceiling"}

    assert perform(turn, cpu) == [""] * 3
    assert len(sampled) == 4  # each family's posterior, on each family's contexts
    together = [job.table.path.read_bytes() for job in turn]
    for job in turn:
        job.perform(cpu)
    assert len(sampled) == 4 + 10
    assert [job.table.path.read_bytes() for job in turn] == together


def test_windows_is_never_asked_for_more_workers_than_it_allows(tmp_path, monkeypatch):
    jobs, on_windows = jobs_of({}, tmp_path), SimpleNamespace(platform="win32")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for module in (hardware, concurrent.futures.process):
        monkeypatch.setattr(module, "sys", on_windows)
    assert Hardware("cpu", 128).shared_by(200) == (61, Hardware("cpu", 2))
    assert [group.workers for group in groups_on_accelerators(jobs, Hardware("cuda", 128))] == [
        6,
        61,
    ]
    with worker_pool(122):  # which the standard library would refuse
        pass
