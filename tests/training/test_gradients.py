import os
import subprocess
import sys
from functools import partial
from itertools import product

import pytest
import torch

from icl_lab.errors import DivergedError, InputError
from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware, is_available
from icl_lab.training.trainer import Trainer

CPU = Hardware("cpu", 1)


def plain_gradients(network, prompts):
    loss = network.losses(prompts).mean()
    return loss.detach(), torch.autograd.grad(loss, list(network.parameters()))


def assert_plain_gradients(network, config):
    loss, expected = plain_gradients(network, config.batch_at(1).to(network.device))
    found = Trainer(network, config.train, "fp32").add_gradients(config.batch_at(1))
    torch.testing.assert_close(found, loss)
    torch.testing.assert_close([weight.grad for weight in network.parameters()], expected)


@pytest.mark.parametrize("size", [1, 3, 100])
def test_passes_add_up_to_the_gradient_of_the_whole_batch(tiny, lively, size):
    config = tiny({"train.micro_batch_size": size})
    network, seen = lively(config), []
    network.embedding.register_forward_hook(lambda _, __, h: seen.append(len(h)))
    assert_plain_gradients(network, config)
    assert seen[1:] == {1: [1] * 8, 3: [3, 3, 2], 100: [8]}[size]
    assert config.id == tiny().id


def test_so_do_passes_of_text_whose_answers_differ_in_length(tiny_sums, byt5):
    config = tiny_sums(byt5 | {"train.micro_batch_size": 3})
    assert_plain_gradients(config.new_network().eval(), config)


@pytest.mark.filterwarnings("ignore:::torch")  # its compiler advises TF32, and uses old parts
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("run", ["tiny", "tiny_sums"])
def test_a_compiled_step_is_one_graph_with_the_same_update(request, monkeypatch, run, device):
    if not is_available(device):
        pytest.skip("needs cuda")
    tiny, graphs = request.getfixturevalue(run), []
    if device == "cpu":  # tracing alone, since writing the kernels takes a minute

        def backend(graph, inputs):
            graphs.append(graph)
            return graph

        whole = partial(torch.compile, backend=backend, fullgraph=True)
        monkeypatch.setattr(torch, "compile", lambda function, mode: whole(function))
    trainers = [
        tiny({"train.compile": is_compiled}).new_trainer(Hardware(device, 1), "fp32")
        for is_compiled in (False, True)
    ]
    for step, trainer in product(range(1, 6), trainers):  # a CUDA graph is replayed from the third
        trainer.advance(tiny().batch_at(step))
    plain, compiled = (trainer.network.state_dict() for trainer in trainers)
    torch.testing.assert_close(compiled, plain, atol=1e-4, rtol=0)
    assert len(graphs) == (device == "cpu")


def test_losses_that_are_read_late_name_the_step_that_diverged(tiny):
    trainer = tiny().new_trainer(CPU)
    trainer.step, trainer.unread_losses = 4, list(torch.tensor([0.7, 0.6, 90, torch.nan]))
    with pytest.raises(DivergedError, match="at step 3"):
        trainer.state()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_batches_made_on_the_device_follow_the_same_distribution(tiny, device):
    if not is_available(device):
        pytest.skip("needs cuda")
    keys = {"data.families": ["CC", "R", "GQ"], "data.weights": [1, 4, 2], "data.regime": "noisy"}
    keys |= {"train.batch_size": 20_000}
    usual, config = tiny(keys), tiny(keys | {"train.device_batches": True})

    def moments(batch):
        same = (batch.clean_y[:, 1:] == batch.clean_y[:, :-1]).float()
        parts = batch.x, batch.x.square(), (batch.y != batch.clean_y).float(), same
        return torch.stack([part.mean().cpu() for part in parts])

    batch = config.batch_at(1, device)
    assert batch.x.device.type == device
    torch.testing.assert_close(moments(batch), moments(usual.batch_at(1)), atol=0.01, rtol=0)
    assert batch.x.equal(config.batch_at(1, device).x)
    assert not batch.x.equal(config.batch_at(2, device).x)
    assert config.id != usual.id
    with pytest.raises(InputError, match="built-in families"):
        tiny({"data.kind": "regression", "train.device_batches": True})


# Each process writes down its gradients at each step.
DISTRIBUTED_SCRIPT = """
import os, sys, torch
from pathlib import Path
import icl_lab
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.trainer import Trainer

add, calls = Trainer.add_gradients, []
def noting(self, prompts):
    calls.append(loss := add(self, prompts))
    weights = self.network.named_parameters()
    path = Path(f"{sys.argv[1]}-{os.environ['RANK']}/{len(calls)}")  # a folder has one writer
    files.write_tensors(path, {"loss": loss} | {name: weight.grad for name, weight in weights})
    return loss
Trainer.add_gradients = noting
print(icl_lab.train("out/config.yaml", "out", device="cpu").sites[0])
"""


@pytest.mark.slow
def test_two_processes_go_on_from_a_checkpoint_with_the_gradients_of_one(tiny, tmp_path):
    config = tiny({"train.batch_size": 7, "train.micro_batch_size": 3, "train.precision": "fp32"})
    (tmp_path / "distributed_run.py").write_text(DISTRIBUTED_SCRIPT)
    run = Run(config, RunFolder(tmp_path / "out"))
    run.train(CPU, must_pause=lambda step: step == 4)
    assert (run.folder.status().state, run.folder.status().step) == ("waiting", 4)

    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    done = subprocess.run(
        [*launcher, "--local-addr", "127.0.0.1", "distributed_run.py", "seen"],
        cwd=tmp_path,
        env=os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("embedding") == 2
    assert done.stderr.count("Trained: out") == 1
    assert [used["processes"] for used in run.folder.read_marker()["made_with"]] == [1, 2]

    network = run.predictor(4).network
    loss, gradients = plain_gradients(network, config.batch_at(5))
    expected = {"loss": loss} | dict(zip(dict(network.named_parameters()), gradients, strict=True))
    for rank in (0, 1):
        found = files.read_tensors(tmp_path / f"seen-{rank}/1")
        torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-4)
    alone = Run(config, RunFolder(tmp_path / "alone"))
    alone.train(CPU)
    torch.testing.assert_close(run.folder.weights(), alone.folder.weights(), atol=1e-4, rtol=0)
