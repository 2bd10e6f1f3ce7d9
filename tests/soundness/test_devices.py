"""A stand-in for MPS: a device that has no fp64, and never mixes with the CPU."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.errors import InputError
from icl_lab.runs.run import Run
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.subjects import TrainedModel, UntrainedModel
from icl_lab.training.hardware import Hardware
from icl_lab.training.trainer import Trainer

DEVICE, CPU = torch.device("meta"), Hardware("cpu", 1)
INDEXING = ("index", "index_put", "index_put_")  # which take indices from the CPU


class OnDevice(torch.Tensor):
    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("this device has no float64")
        shape = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **shape
        )
        tensor.held = held
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keys=None):
        return Device().__torch_dispatch__(function, types, arguments, keys)

    def tolist(self):
        return self.held.tolist()


class Device(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keys=None):
        keys, name = dict(keys or {}), function.overloadpacket.__name__
        tensors = [one for one in tree_leaves((arguments, keys)) if isinstance(one, torch.Tensor)]
        is_here = any(isinstance(one, OnDevice) for one in tensors)
        if is_here and name in ("copy_", "_to_copy"):
            if torch.float64 in (keys.get("dtype"), *(one.dtype for one in tensors)):
                raise TypeError("this device copies no float64")
        elif is_here and any(
            one.is_cpu and one.ndim for one in tensors[: 1 if name in INDEXING else None]
        ):
            raise RuntimeError(f"{name} mixes devices")
        if keys.get("device") is not None:
            is_here, keys["device"] = keys["device"] == DEVICE, torch.device("cpu")
        held, keys = tree_map_only(OnDevice, lambda one: one.held, (arguments, keys))
        found = function(*held, **keys)
        if name.endswith("_"):
            return arguments[0]
        return tree_map_only(torch.Tensor, OnDevice, found) if is_here else found


@pytest.fixture
def trained(tmp_path, tiny, tiny_sums, monkeypatch):
    monkeypatch.setattr(Hardware, "choose", lambda device: Hardware(device, 1, True))

    def make(kind):
        config = tiny_sums() if kind == "arithmetic" else tiny({"data.kind": kind})
        run = Run(config, RunFolder(tmp_path))
        run.train(CPU)
        return run

    return make


def test_the_stand_in_refuses_what_mps_does():
    with Device():
        there = torch.ones(2).to(DEVICE)
        assert (there + there).cpu().tolist() == [2, 2]
        for mistake in (there.double, lambda: there + torch.ones(2), there.numpy):
            with pytest.raises((TypeError, RuntimeError)):
                mistake()


@pytest.mark.parametrize("kind", ["functions", "regression", "arithmetic"])
def test_a_model_on_the_device_answers_and_shows_its_sites_on_the_cpu(trained, kind):
    run = trained(kind)
    prompts = run.config.batch_at(1)
    prompt = prompts.x, prompts.y, prompts.queries

    def observed(device):
        model = icl_lab.load(run.folder.path, device=device)
        site = next(site for site in model.sites if site.endswith("residual"))
        shifted = model.with_hooks({site: lambda value: value + torch.arange(value.shape[-1])})
        answers = (one.predict(*prompt).predictions.numpy() for one in (model, shifted))
        return *answers, model.activations(site, *prompt).numpy()

    expected = observed("cpu")
    with Device():
        torch.testing.assert_close(observed("meta"), expected, equal_nan=True, atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "analyses"),
    [
        ("functions", ["accuracy", "context_length", "heads", "patching", "attention", "probe"]),
        ("regression", ["error", "task_vector"]),
        ("arithmetic", ["exact_match", "patching"]),
    ],
)
def test_the_analyses_score_a_model_on_the_device(trained, kind, analyses):
    run = trained(kind)
    for name in analyses:
        analysis = parse_analysis({"kind": name, "contexts": 50 if name == "probe" else 2})
        test, model = Evaluation.of(analysis, run.config), TrainedModel("run", run)
        with Device():
            found = test.score(model, "meta")
        assert found.shape == test.score(model).shape


def test_the_untrained_reference_computes_where_its_run_does(tiny):
    with Device():
        ((_, predictor, _),) = UntrainedModel("untrained", tiny()).load([None], "meta")
    assert predictor.network.device == DEVICE


def kernels_in_tf32():
    """Whether a GPU's matrix products, convolutions and RNNs would each round to TF32."""
    kernels = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    return tuple(one.fp32_precision == "tf32" for one in kernels)


@pytest.fixture(params=["highest", "high", "medium"])
def callers_precision(request):
    torch.set_float32_matmul_precision(request.param)
    yield request.param
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("precision", ["fp32", "bf16", "tf32"])
def test_only_a_step_that_asks_for_tf32_has_it(tiny, precision, callers_precision):
    config, before, seen = tiny({"model.mixer": "gru"}), kernels_in_tf32(), []
    network = config.new_network()
    network.out.register_forward_hook(lambda *_: seen.append(kernels_in_tf32()))
    network.layers[0].mixer.rnn.weight_hh_l0.register_hook(lambda _: seen.append(kernels_in_tf32()))
    Trainer(network, config.train, precision).advance(config.batch_at(1))
    assert seen == [(precision == "tf32",) * 3] * 2  # forward and backward
    assert (kernels_in_tf32(), torch.get_float32_matmul_precision()) == (before, callers_precision)


def test_an_fp32_run_never_validates_or_answers_in_tf32(tiny, tmp_path, callers_precision):
    run, seen = Run(tiny({"train.precision": "fp32"}), RunFolder(tmp_path)), set()
    prompts = run.config.batch_at(1)
    with torch.nn.modules.module.register_module_forward_hook(
        lambda *_: seen.add(kernels_in_tf32())
    ):
        run.train(CPU)
        run.predictor().predict(prompts.x, prompts.y, prompts.queries)
    assert seen == {(False, False, False)}


def test_tf32_needs_a_gpu_that_has_it():
    with pytest.raises(InputError, match="tf32 would have no effect on cpu"):
        CPU.precision_for("tf32")


def test_memory_in_bf16_grows_no_faster_than_the_points(tiny):
    def kept_for_backward(points):
        config, sizes = tiny({"data.points": points, "model.width": 8, "train.batch_size": 1}), []
        saving = torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: sizes.append(tensor.nbytes), lambda _: None
        )
        with saving, torch.autocast("cpu", torch.bfloat16):
            config.new_network().losses(config.batch_at(1))
        return sum(sizes)

    assert kept_for_backward(2200) < 2.1 * kept_for_backward(1100)
