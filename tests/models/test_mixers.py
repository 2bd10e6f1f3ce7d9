"""Each mixer against a plain recurrence and transformers' functions, alone and in its models."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import icl_lab
from icl_lab.errors import InputError
from icl_lab.models.convolution import ShortConvolution
from icl_lab.models.mixers.base import Causal
from icl_lab.models.mixers.linear import GatedDeltaNet, Mamba2
from icl_lab.models.mixers.positions import FARTHEST
from icl_lab.models.mixers.recurrence import CHUNK, RecurrenceInputs, recur
from icl_lab.models.mixers.softmax import SoftmaxAttention
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.stack import MIXERS
from icl_lab.runs.run_file import read_run_file
from icl_lab.training.hardware import Hardware

MATRIX_MIXERS = ("linear", "mamba2", "delta", "gated_delta")
TOKENS = 2 * CHUNK + 7  # three chunks, of which the last is not full
POINTS = {"kind": "regression", "dim": 2, "points": 6}
SUMS = {"kind": "arithmetic", "digits": 1, "shots": 2}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def config_of(data=POINTS, train=None, **model):
    usual = {"width": 8, "layers": 2} | ({"kind": "decoder"} if data is SUMS else {})
    return read_run_file({"data": data, "model": usual | model, "train": train})


def disturbed(module):
    """A new network's blocks are the identity, which would hide every mixer."""
    with torch.no_grad():
        for weight in module.parameters():
            weight.add_(0.3 * torch.randn_like(weight))
    return module


def assert_same_with_gradients(found, expected, leaves, tolerance):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)
    direction = torch.randn_like(found)
    ours, theirs = (
        torch.autograd.grad(one, leaves, direction, retain_graph=True) for one in (found, expected)
    )
    torch.testing.assert_close(ours, theirs, atol=10 * tolerance, rtol=10 * tolerance)


def token_by_token(q, k, v, log_decay, beta, step):
    state, outputs = v.new_zeros(*v.shape[:2], k.shape[-1], v.shape[-1]), []
    for t in range(v.shape[2]):
        if log_decay is not None:
            state = state * log_decay[:, :, t, None].exp()
        u = v[:, :, t, None]
        if step is not None:
            u = step[:, :, t, None] * u
        if beta is not None:
            u = beta[:, :, t, None] * (u - k[:, :, t, None] @ state)
        state = state + k[:, :, t, :, None] * u
        outputs.append(q[:, :, t, None] @ state)
    return torch.cat(outputs, 2)


@pytest.mark.parametrize("tokens", [1, CHUNK, TOKENS])
@pytest.mark.parametrize("name", MATRIX_MIXERS)
def test_the_chunks_give_the_plain_recurrence(name, tokens):
    mixer = disturbed(MIXERS[name](8, 2)).double()
    h = torch.randn(2, tokens, 8, dtype=torch.float64, requires_grad=True)
    inputs = mixer.inputs(h)
    assert (inputs.log_decay is not None) == (name in ("mamba2", "gated_delta"))
    assert (inputs.beta is not None) == ("delta" in name)
    assert_same_with_gradients(recur(inputs, Causal(0)), token_by_token(*inputs), [h], 1e-9)


@pytest.mark.parametrize("name", MATRIX_MIXERS)
def test_the_gradients_of_queries_reach_their_context(name):
    """They pass through the last state, which a sequence with no queries never uses."""
    mixer = disturbed(MIXERS[name](8, 2)).double()
    h = torch.randn(2, TOKENS + 2, 8, dtype=torch.float64, requires_grad=True)
    found = recur(mixer.inputs(h), Causal(2))[:, :, -1]
    expected = token_by_token(*mixer.inputs(h[:, [*range(TOKENS), -1]]))[:, :, -1]
    assert_same_with_gradients(found, expected, [h], 1e-9)


@pytest.mark.parametrize(("conv", "activation"), [(0, torch.clone), (3, F.silu)])
def test_linear_attention_has_a_silu_only_with_a_convolution(conv, activation):
    mixer = config_of(mixer="linear", conv=conv).model.new_mixer("linear")
    h = torch.randn(1, 5, 8)
    q, k, v = activation(mixer.qkv(h)).unflatten(-1, (3, 2, 4)).permute(2, 0, 3, 1, 4)
    torch.testing.assert_close(recur(mixer.inputs(h), Causal(0)), (q @ k.mT).tril() @ v)


@pytest.mark.parametrize("name", MATRIX_MIXERS)
def test_no_handwritten_gradient_hangs_on_the_result_of_an_in_place_operation(name):
    """The compiler of torch 2.11 would silently drop that gradient."""
    results = []

    class Recording(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keys=None):
            result = function(*arguments, **(keys or {}))
            if any(result is given for given in (*arguments, *(keys or {}).values())):
                results.append(result)
            return result

    inputs = MIXERS[name](8, 2).inputs(torch.randn(2, TOKENS, 8))
    with Recording():
        recur(inputs, Causal(0))
    tensors = [one for one in results if isinstance(one, torch.Tensor)]
    nodes = [one.grad_fn for one in tensors if one._base is None]  # a view is a tensor of its own
    assert nodes
    assert not any(isinstance(node, torch.autograd.function.BackwardCFunction) for node in nodes)


def test_a_decay_that_wipes_the_state_gives_finite_gradients():
    q, k, v = torch.randn(3, 1, 1, TOKENS, 4)
    log_decay = (-200 * (torch.rand(1, 1, TOKENS, 1) < 0.1)).float().requires_grad_()
    inputs = RecurrenceInputs(q, k, v, log_decay)
    found, expected = recur(inputs, Causal(0)), token_by_token(*inputs)
    assert_same_with_gradients(found, expected, [log_decay], 1e-4)


@pytest.mark.slow
def test_mamba2_is_that_of_transformers():
    theirs = pytest.importorskip("transformers.models.mamba2.modeling_mamba2")
    mixer, h = disturbed(Mamba2(8, 2)), torch.randn(2, TOKENS, 8, requires_grad=True)
    c, b = F.silu(mixer.qk(h))[:, :, None].chunk(2, -1)
    scanned = theirs.mamba2_chunk_scan(
        F.silu(mixer.v(h)).unflatten(-1, (2, 4)),
        mixer.decay.to_step(h),
        -mixer.decay.log_rate.exp(),
        b,
        c,
        chunk_size=128,  # one chunk, so that no state passes between theirs
        D=mixer.skip,
        dt_bias=mixer.decay.step_bias,
        dt_softplus=True,
    )
    scanned = scanned[0] if isinstance(scanned, tuple) else scanned
    gated = scanned.view(2, TOKENS, 2, 4) * F.silu(mixer.gate(h)).unflatten(-1, (2, 4))
    expected = mixer.mix(F.rms_norm(gated, [4], eps=1e-6).flatten(2))
    assert_same_with_gradients(mixer(h, Causal(0)), expected, [h, *mixer.parameters()], 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("oracle", ["recurrent", "chunk"])
@pytest.mark.parametrize("name", ["delta", "gated_delta"])
def test_the_delta_rules_are_those_of_transformers(name, oracle):
    theirs = pytest.importorskip("transformers.models.qwen3_next.modeling_qwen3_next")
    mixer = disturbed(MIXERS[name](8, 2))
    h, log_decay = torch.randn(2, TOKENS, 8, requires_grad=True), torch.zeros(2, TOKENS, 2)
    if isinstance(mixer, GatedDeltaNet):
        decay = mixer.decay
        log_decay = -decay.log_rate.exp() * F.softplus(decay.to_step(h) + decay.step_bias)
    q, k, v = F.silu(mixer.qkv(h)).unflatten(-1, (3, 2, 4)).unbind(2)
    rule = getattr(theirs, f"torch_{oracle}_gated_delta_rule")
    read, _ = rule(q, k, v, log_decay, mixer.to_beta(h).sigmoid(), use_qk_l2norm_in_kernel=True)
    expected = read.transpose(1, 2) * 4**0.5  # they divide q by √d
    assert_same_with_gradients(recur(mixer.inputs(h), Causal(0)), expected, [h], 1e-4)


@pytest.mark.parametrize(("name", "cell_type"), [("lstm", nn.LSTMCell), ("gru", nn.GRUCell)])
def test_an_rnn_is_its_cell_token_by_token(name, cell_type):
    mixer, cell = config_of(mixer=name).model.new_mixer(name), cell_type(8, 8)
    cell.load_state_dict({key[:-3]: value for key, value in mixer.rnn.state_dict().items()})
    h, state, outputs = torch.randn(2, 9, 8, requires_grad=True), None, []
    for token in h.unbind(1):
        state = cell(token, state)
        outputs.append(state[0] if name == "lstm" else state)
    assert_same_with_gradients(mixer(h, Causal(0)), mixer.mix(torch.stack(outputs, 1)), [h], 1e-5)


def test_the_convolution_is_torchs():
    conv, h = ShortConvolution(5, 3), torch.randn(2, 9, 5)
    expected = F.conv1d(F.pad(h.mT, (2, 0)), conv.taps.T[:, None], groups=5).mT
    torch.testing.assert_close(conv(h, Causal(0)), h + expected)


@pytest.mark.parametrize("encoding", ["rotary", "relative"])
def test_positions_give_the_scores_of_their_formula(encoding):
    mixer = disturbed(SoftmaxAttention(4, 1, positions=encoding))
    tokens = FARTHEST + 5
    h = torch.randn(1, tokens, 4)
    q, k, v = mixer.qkv(h[0]).chunk(3, -1)
    distances = torch.arange(tokens)[:, None] - torch.arange(tokens)
    if encoding == "rotary":
        q, k = (torch.complex(part[:, :2], part[:, 2:]) for part in (q, k))
        turns = (1j * distances[..., None] * torch.tensor([1, 0.01])).exp()
        scores = (q[:, None] * k.conj() * turns).real.sum(-1)
    else:
        scores = (q[:, None] * (k + mixer.relative.vectors[distances.clamp(0, FARTHEST)])).sum(-1)
    expected = mixer.mix((scores / 2).masked_fill(distances < 0, -torch.inf).softmax(-1) @ v)
    torch.testing.assert_close(mixer(h, Causal(0))[0], expected, atol=1e-4, rtol=1e-4)


class RunningMean(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.value = nn.Linear(width, width)

    def forward(self, h):
        return self.value(h).cumsum(1) / torch.arange(1, h.shape[1] + 1)[:, None]


STACKS = [
    *({"mixer": name, "conv": 3} for name in (*MIXERS.built_ins, "RunningMean")),
    {"mixer": ["gated_delta", "softmax"], "position_encoding": "rotary", "mlp": "none"},
    {"mixer": ["mamba2", "softmax"], "position_encoding": "relative", "mlp": "gated"},
]


@pytest.mark.parametrize("context", [0, CHUNK + 3])
@pytest.mark.parametrize("query_tokens", [1, 3])
@pytest.mark.parametrize("keys", STACKS, ids=str)
def test_each_query_is_answered_as_if_it_ended_its_own_prompt(keys, query_tokens, context):
    icl_lab.mixer(RunningMean)
    h = torch.randn(2, context + 4 * query_tokens, 8, dtype=torch.float64)
    for block in disturbed(config_of(**keys).model.blocks()).double():
        together = block(h, Causal(4, query_tokens=query_tokens))
        for start in range(context, h.shape[1], query_tokens):
            own = [*range(context), *range(start, start + query_tokens)]
            torch.testing.assert_close(together[:, own], block(h[:, own], Causal(0)))
        if context:  # and no token sees a later one
            torch.testing.assert_close(together[:, :20], block(h[:, :20], Causal(0)))


@pytest.mark.parametrize("form", ["paired", "gpt2", "sums"])
@pytest.mark.parametrize("keys", STACKS, ids=str)
def test_a_model_trains_shares_its_context_and_has_sites(keys, form):
    icl_lab.mixer(RunningMean)
    data, kind = SUMS if form == "sums" else POINTS, {"kind": "gpt2"} if form == "gpt2" else {}
    config = config_of(data, {"batch_size": 3}, **keys, **kind)
    config.check_model()
    trainer = config.new_trainer(Hardware.choose("cpu", 1), "bf16" if form == "paired" else "fp32")
    network, prompts = disturbed(trainer.network), config.batch_at(1)
    before = [weight.clone() for weight in network.parameters()]
    trainer.advance(prompts)
    assert not any(map(torch.equal, before, network.parameters()))

    x, y, queries = prompts.x, prompts.y, config.batch_at(2).x
    model = ModelPredictor(network)
    together = model.predict(x, y, queries).predictions
    alone = [model.predict(x, y, query).predictions for query in queries.split(1, 1)]
    torch.testing.assert_close(together, torch.cat(alone, 1), atol=1e-4, rtol=1e-4)

    sites = network.site_map
    assert (len(sites.heads), len(sites.residuals)) == (2, 3)
    assert len(sites.patterns) == (0 if keys["mixer"] in ("lstm", "gru", "RunningMean") else 2)
    watched = model.with_hooks(dict.fromkeys(sites.patterns, lambda pattern: None))
    found = watched.predict(x, y, queries).predictions
    torch.testing.assert_close(found, together, atol=1e-4, rtol=1e-4)

    loaded = config.new_network()
    loaded.load_state_dict(network.state_dict(), assign=True)
    assert ModelPredictor(loaded).predict(x, y, queries).predictions.equal(together)


def test_what_is_kept_for_the_backward_pass_is_linear_in_length():
    def numbers_kept(tokens):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            GatedDeltaNet(8, 2)(torch.randn(1, tokens, 8), Causal(0))
        return sum(sizes)

    assert numbers_kept(20 * CHUNK) < 10.5 * numbers_kept(2 * CHUNK)


def test_two_ways_to_write_a_model_are_one_run():
    assert config_of(mixer=["GRU", "gru"]).id == config_of(mixer="gru").id
    spelled_out = config_of(mixer="softmax", position_encoding="none", mlp_width=32, conv=0)
    assert spelled_out.id == config_of().id
    encodings = "learned", "rotary", "relative", "none"
    assert len({config_of(kind="gpt2", position_encoding=one).id for one in encodings}) == 4


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"mixer": "mamba"}, "unknown mixer 'mamba'.*mamba2"),
        ({"mixer": ["gru"] * 3}, "3 names for 2 layers"),
        ({"conv": 1}, "no other token"),
        ({"mixer": "lstm", "heads": 4}, "model.heads would have no effect"),
        ({"mixer": "gru", "position_encoding": "rotary"}, "position_encoding would have no"),
        ({"mixer": "delta", "position_encoding": "relative"}, "position_encoding would have no"),
        ({"mlp": "none", "mlp_width": 5}, "mlp_width would have no effect"),
        ({"position_encoding": "rotary", "width": 6}, "even width / heads"),
        ({"kind": "set", "mixer": "gru"}, "unknown key 'mixer'"),
        ({"data": SUMS, "kind": "encoder_decoder", "conv": 2}, "take the kind decoder"),
    ],
)
def test_keys_that_cannot_work_are_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        config_of(**keys)


class SeesAhead(RunningMean):
    def forward(self, h):
        return self.value(h).roll(-1, 1)


class SeesTheBatch(RunningMean):
    def forward(self, h):
        return h - h.mean(0) if self.training else h


class TooNarrow(RunningMean):
    def forward(self, h):
        return h[..., :1]


@pytest.mark.parametrize(
    ("cls", "cause"),
    [(SeesAhead, "a later one"), (SeesTheBatch, "another prompt"), (TooNarrow, "gives shape")],
)
def test_a_users_mixer_that_cannot_work_is_refused_before_training(cls, cause):
    icl_lab.mixer(cls)
    with pytest.raises(InputError, match=f"the mixer {cls.__name__} .*{cause}"):
        config_of(mixer=cls.__name__).check_model()


def peeking_mixer(peeks):
    """A mixer whose tokens see their next one wherever `peeks(index, tokens)` holds."""

    @icl_lab.mixer
    class Peeks(RunningMean):
        def forward(self, h):
            index = torch.arange(tokens := h.shape[1])
            ahead = h[:, (index + 1).clamp_max(tokens - 1)]
            return super().forward(h) + 0.01 * ahead * peeks(index, tokens)[:, None]


@pytest.mark.parametrize(
    ("data", "keys", "peeks", "token"),
    [
        ({"kind": "markov", "length": 100}, {}, lambda i, _: i % 32 == 31, "32"),
        ({"kind": "markov", "length": 400}, {}, lambda i, _: i == 333, "334"),
        ({"kind": "markov", "length": 2600}, {"width": 2}, lambda i, _: i == 2047, "2048"),
        (POINTS, {}, lambda i, _: i == 0, "1"),
        (POINTS, {"layout": "interleaved"}, lambda i, n: i == n - 2, "10 of 11"),
        (SUMS, {}, lambda i, n: i == n - 2, r"\d+"),  # within the query's answer
    ],
)
def test_a_leak_is_refused_wherever_it_lies(data, keys, peeks, token):
    peeking_mixer(peeks)
    with pytest.raises(InputError, match=f"a later one: token {token} "):
        config_of(data, mixer=["softmax", "Peeks"], heads=1, **keys).check_model()


def test_a_mixer_that_rounds_across_places_or_drops_out_is_no_leak():
    @icl_lab.mixer
    class Fourier(RunningMean):
        def forward(self, h):
            tokens = h.shape[1]
            decay = torch.fft.rfft(0.9 ** torch.arange(tokens), 2 * tokens)[:, None]
            spectrum = torch.fft.rfft(self.value(h), 2 * tokens, 1) * decay
            return F.dropout(torch.fft.irfft(spectrum, dim=1)[:, :tokens], 0.1, self.training)

    config_of({"kind": "markov", "length": 100}, mixer="Fourier").check_model()


def test_a_run_is_refused_where_an_edit_of_its_mixer_moves_its_answers(tmp_path):
    icl_lab.mixer(RunningMean)
    model = {"width": 4, "layers": 1, "mixer": "RunningMean"}
    train = {"steps": 5, "warmup_steps": 0, "validations": 1, "validation_contexts": 2}
    icl_lab.train({"data": POINTS, "model": model, "train": train}, tmp_path, threads=1, quiet=True)
    icl_lab.mixer(type("RunningMean", (RunningMean,), {"remark": "no effect"}))
    with pytest.warns(UserWarning, match="the code of RunningMean has changed"):
        icl_lab.load(tmp_path)
    icl_lab.mixer(type("RunningMean", (SeesAhead,), {}))
    with pytest.raises(InputError, match="no longer give the answers"):
        icl_lab.load(tmp_path)
