import torch

from icl_lab.studies.jobs import ReferenceJob, jobs_left
from icl_lab.studies.lanes import accelerator_lanes
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware


def jobs_of(base, folder):
    plan = read_study({"base": base, "analyses": [{"kind": "accuracy"}]}, seeds=8)
    return jobs_left(Study(plan, StudyFolder(folder)))


def test_models_take_every_gpu_and_references_the_other_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    jobs = jobs_of({}, tmp_path)
    lanes = accelerator_lanes(jobs, Hardware("cuda", 12))
    shape = [(lane.hardware.device, lane.workers) for lane in lanes]
    assert shape == [("cuda:0", 3), ("cuda:1", 3), ("cpu", 6)]
    assert [job.config.seed for job in lanes[1].next_turn(jobs)] == [0, 1, 2, 3, 4, 5]
    assert [type(job) for job in lanes[2].next_turn(jobs)] == [ReferenceJob]
    assert not lanes[0].next_turn(jobs[8:])  # its tests wait for their runs


def test_a_large_model_has_a_gpu_to_itself(tmp_path):
    jobs = jobs_of({"model": {"width": 512, "layers": 12}}, tmp_path)
    gpu, cpu = accelerator_lanes(jobs, Hardware("cuda:1", 12))
    assert (gpu.hardware.device, gpu.workers, cpu.workers) == ("cuda:1", 1, 11)
    assert len(gpu.next_turn(jobs)) == 1
