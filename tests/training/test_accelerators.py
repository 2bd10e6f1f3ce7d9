"""The path that a GPU takes, on stand-ins that need none. test_cuda_graph.py has the real one."""

import time
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from itertools import product
from threading import current_thread

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from icl_lab.core.streams import Stream
from icl_lab.models.stack import MIXERS
from icl_lab.runs.run_file import parse_run
from icl_lab.training import batches_ahead, cuda_graph
from icl_lab.training.batches_ahead import BatchesAhead
from icl_lab.training.hardware import Hardware
from icl_lab.training.trainer import Trainer
from icl_lab.training.workers import worker_pool

CPU, META = torch.device("cpu"), torch.device("meta")
SMALL = {"model": {"width": 8, "layers": 1}, "train": {"batch_size": 2, "warmup_steps": 9}}
TASKS = {
    "functions": {"kind": "functions", "points": 6},
    "switches": {"kind": "functions", "points": 6, "regime": "switching"},
    "regression": {"kind": "regression", "points_ramp": {"start": 11, "every": 4}},
    "markov": {"kind": "markov"},
    "recall": {"kind": "recall"},
    "items": {"kind": "items"},
    "arithmetic": {"kind": "arithmetic", "digits": 2, "shots": 2},
}
MIXER_NAMES = ["softmax", "linear", "mamba2", "delta", "gated_delta", "lstm", "gru"]
MODELS = [
    *((task, {}) for task in TASKS),
    *(("functions", {"mixer": mixer, "conv": 2}) for mixer in MIXER_NAMES),
    *(("functions", {"position_encoding": name}) for name in ("learned", "rotary", "relative")),
    ("functions", {"kind": "set"}),
    ("functions", {"kind": "gpt2"}),
    ("arithmetic", {"kind": "decoder"}),
]


def small(task, model):
    return parse_run(SMALL | {"data": TASKS[task], "model": SMALL["model"] | model})


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class NothingFromTheHost(TorchDispatchMode):
    """Refuses what makes a GPU wait: a copy from the host. Reading a value, or a shape that depends
    on one, fails on `meta` by itself."""

    def __torch_dispatch__(self, function, types, arguments=(), keys=None):
        result = function(*arguments, **keys or {})
        is_from_host = any(one.is_cpu and one.ndim for one in tensors_in((arguments, keys)))
        is_from_host |= function is torch.ops.aten.lift_fresh.default  # `torch.tensor`
        assert not (is_from_host and any(one.is_meta for one in tensors_in(result))), function
        return result


def test_the_lists_have_every_built_in_mixer():
    assert set(MIXER_NAMES) == set(MIXERS.built_ins)


@pytest.mark.parametrize(("task", "model"), MODELS, ids=str)
def test_a_step_never_waits_for_its_device(task, model, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
    monkeypatch.setattr(Stream, "seeding_torch", lambda *_: torch.enable_grad())
    config = small(task, model)
    trainer = Trainer(config.new_network().to(META), config.train, "fp32")
    prompts = config.batch_at(1).to(META)
    with NothingFromTheHost():
        trainer.advance(prompts)
    with pytest.raises(RuntimeError, match="meta tensor"):
        trainer.sync()


def test_the_stand_in_notices_a_copy():
    with NothingFromTheHost(), pytest.raises(AssertionError, match="_to_copy"):
        torch.ones(2).to(META)


@pytest.mark.parametrize("task", ["markov", "recall"])
def test_a_loss_over_all_tokens_is_that_over_the_scored_ones(task, lively, monkeypatch):
    network, prompts = lively(config := small(task, {})), config.batch_at(1)
    expected = network.losses(prompts)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(network.losses(prompts), expected)


class Tape(TorchDispatchMode):
    """Records operations as a CUDA graph does: with their numbers fixed, on the same memory at each
    replay, and with no value read. It runs them as it records, so `undo` puts back what changed."""

    def __init__(self):
        super().__init__()
        self.operations, self.overwritten = [], []

    def __torch_dispatch__(self, function, types, arguments=(), keys=None):
        keys = keys or {}
        if function is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("operation not permitted when stream is capturing")
        for formal, given in zip(function._schema.arguments, arguments, strict=False):
            if formal.alias_info and formal.alias_info.is_write:
                self.overwritten += [(one, one.clone()) for one in tensors_in(given)]
        result = function(*arguments, **keys)
        if function.namespace == "aten" and not function.is_view:
            self.operations.append((function, arguments, keys, result))
        return result

    def undo(self):
        for tensor, value in reversed(self.overwritten):
            tensor.data.copy_(value)

    @torch.no_grad()
    def replay(self):
        for function, arguments, keys, result in self.operations:
            fresh = function(*arguments, **keys)
            for old, new in zip(tensors_in(result), tensors_in(fresh), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


def record_on_tape(step, inputs):
    tape = Tape()
    try:
        with tape:
            loss = step(inputs)
    finally:
        tape.undo()
    return cuda_graph.Recording(tape.replay, inputs, loss)


def train_both_ways(config, monkeypatch, record=record_on_tape, steps=8):
    """Return the graph of a trainer that has ended with the same weights as a plain one."""
    monkeypatch.setattr(cuda_graph, "record", record)
    graphed, plain = (config.new_trainer(Hardware("cpu", 1), "fp32") for _ in range(2))
    graphed.use_graph()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    for step, trainer in product(range(1, steps + 1), (graphed, plain)):
        trainer.advance(config.batch_at(step))
    assert graphed.latest_losses == pytest.approx(plain.latest_losses, abs=1e-4)
    found, expected = (trainer.network.hidden_matrices() for trainer in (graphed, plain))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    return graphed.graph


@pytest.mark.parametrize(
    ("task", "model"),
    [
        *((task, {}) for task in TASKS if task != "arithmetic"),  # a CPU's one_hot reads values
        ("functions", {"kind": "set"}),
        ("functions", {"mixer": "mamba2"}),
    ],
    ids=str,
)
def test_replayed_steps_are_the_plain_steps(task, model, monkeypatch):
    graph = train_both_ways(small(task, model), monkeypatch)
    assert graph.recordings
    assert not graph.has_failed


def test_so_are_they_while_the_momentum_rises(tiny, monkeypatch):
    assert train_both_ways(tiny({"train.momentum_warmup_steps": 6}), monkeypatch).recordings


@pytest.mark.parametrize("room", [1, 2])
def test_each_size_of_batch_is_recorded_once(room, monkeypatch):
    monkeypatch.setattr(cuda_graph, "MAX_RECORDINGS", room)
    sizes = {"kind": "recall", "pairs": 4, "length": 12, "also": [{"pairs": 2, "length": 6}]}
    recorded = []

    def record(step, inputs):
        recorded.append(inputs.tokens.shape[1])
        return record_on_tape(step, inputs)

    graph = train_both_ways(parse_run(SMALL | {"data": sizes}), monkeypatch, record, steps=13)
    assert (sorted(recorded), len(graph.recordings)) == ([6, 12], room)


def reading_a_value(step, inputs):
    return record_on_tape(lambda prompts: step(prompts).item(), inputs)


def keeping_its_batch(step, inputs):
    return record_on_tape(step, inputs)._replace(inputs=inputs.rows(list(range(len(inputs)))))


@pytest.mark.parametrize(
    ("record", "reason"), [(reading_a_value, "recording failed"), (keeping_its_batch, "differed")]
)
def test_a_faulty_graph_gives_way_to_plain_steps(record, reason, monkeypatch, capsys):
    assert not train_both_ways(small("regression", {}), monkeypatch, record).recordings
    assert capsys.readouterr().err.count(reason) == 1


class Samplers:
    """Draws at once, or never."""

    def __init__(self, is_prompt):
        self.is_prompt = is_prompt

    def submit(self, function, *arguments):
        future = Future()
        if self.is_prompt:
            future.set_result(function(*arguments))
        return future


def assert_same_batches(batch_at, config, steps):
    for step in steps:
        found, expected = batch_at(step), config.batch_at(step)
        assert type(found) is type(expected)
        torch.testing.assert_close(
            found.tensors(), expected.tensors(), atol=0, rtol=0, equal_nan=True
        )


@pytest.mark.parametrize("is_prompt", [True, False])
@pytest.mark.parametrize("task", TASKS)
def test_batches_drawn_ahead_are_those_of_their_steps(task, is_prompt, monkeypatch):
    monkeypatch.setattr(batches_ahead, "MAX_STEPS_IN_A_CHUNK", 3)
    config, drawn = small(task, {}), []
    ahead = BatchesAhead(
        lambda step: drawn.append(step) or config.batch_at(step), 20, Samplers(is_prompt), CPU
    )
    assert_same_batches(ahead, config, range(3, 21))
    assert drawn == list(range(3, 21))  # each once, and none past the last


def test_a_late_batch_is_waited_for_once_the_samplers_are_up(monkeypatch):
    monkeypatch.setattr(batches_ahead, "MAX_STEPS_IN_A_CHUNK", 2)
    config, drawers = small("functions", {}), {}

    def batch_at(step):
        drawers.setdefault(step, []).append(current_thread())
        time.sleep(0.01 * (step > 1))
        return config.batch_at(step)

    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    with ThreadPoolExecutor(1) as pool:
        ahead = BatchesAhead(batch_at, 12, pool, CPU)
        ahead(1)
        ahead.greeting.result()
        assert_same_batches(ahead, config, range(2, 13))
    assert [step for step in drawers if current_thread() in drawers[step]] == [1]


def test_a_run_outlives_its_samplers():
    class Dead:
        def submit(self, *_):
            raise BrokenExecutor

    config = small("functions", {})
    assert_same_batches(BatchesAhead(config.batch_at, 3, Dead(), CPU), config, range(1, 4))


def test_another_process_draws_the_same_batches():
    config = small("switches", {})
    with worker_pool(1) as pool:
        ahead = BatchesAhead(config.batch_at, 9, pool, CPU)
        ahead(1)
        ahead.greeting.result()
        ahead.batch_at = None
        assert_same_batches(ahead, config, range(2, 10))
