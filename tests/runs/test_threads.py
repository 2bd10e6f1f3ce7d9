import json
from pathlib import Path

import pytest
import torch

import icl_lab
from icl_lab.runs.run_file import read_run_file
from icl_lab.training import hardware


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr(hardware, "core_count", lambda: 2)


@pytest.mark.parametrize(
    ("keys", "asked", "taken"), [({}, None, 1), ({}, 2, 2), ({"model": {"width": 256}}, None, 2)]
)
def test_a_small_run_takes_one_core_unless_it_is_given_more(keys, asked, taken):
    assert read_run_file(keys).standalone_hardware("cpu", asked).threads == taken


def test_it_says_so_and_ends_as_with_one_thread(tiny_keys, tmp_path, capsys):
    def stored(folder, name):
        return json.loads(Path(tmp_path, folder, name).read_text())

    icl_lab.train(tiny_keys, tmp_path / "named", threads=1, device="cpu")
    assert "one core" not in capsys.readouterr().err
    icl_lab.train(tiny_keys, tmp_path / "default", device="cpu")
    assert "one core" in capsys.readouterr().err
    assert stored("default", "run.json")["made_with"][0]["threads"] == 1
    assert stored("default", "status.json")["digest"] == stored("named", "status.json")["digest"]
    assert torch.get_num_threads() == 2
