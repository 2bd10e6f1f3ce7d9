"""A user's looped model against the same model with its loop written out."""

import pandas as pd
import pytest
import torch
from torch import nn

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.store.migrations.mends import MENDS
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.plan import Member
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.subjects import TrainedModel

LOOPS, WIDTH = 3, 8
DATA = {"kind": "regression", "dim": 2, "points": 6}


class Looped(nn.Module):
    """One block of attention, three times. Its passes share each site, unless it is `unrolled`."""

    def __init__(self, dim, unrolled=False, stops_early=False):
        super().__init__()
        self.into, self.out = nn.Linear(2 * dim + 1, WIDTH), nn.Linear(WIDTH, 1)
        self.qkv, self.unrolled = nn.Linear(WIDTH, 3 * WIDTH), unrolled
        self.embedding, self.stops_early = icl_lab.Site(), stops_early
        for role in ("pattern", "heads", "residual"):
            sites = nn.ModuleList(icl_lab.Site() for _ in range(LOOPS))
            setattr(self, role, sites if unrolled else sites[0])

    def forward(self, xs, ys):
        earlier = nn.functional.pad(torch.cat([xs, ys[..., None]], -1), (0, 0, 1, -1))
        h = self.embedding(self.into(torch.cat([xs, earlier], -1)))
        mask = nn.Transformer.generate_square_subsequent_mask(xs.shape[1])
        for loop in range(min(LOOPS, xs.shape[1]) if self.stops_early else LOOPS):
            pattern, heads, residual = (
                site[loop] if self.unrolled else site
                for site in (self.pattern, self.heads, self.residual)
            )
            q, k, v = self.qkv(h).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
            mixed = pattern((q @ k.mT + mask).softmax(-1)) @ v
            h = residual(h + heads(mixed.transpose(1, 2)).flatten(2))
        return self.out(h)[..., 0]


def run_keys(**options):
    icl_lab.model(Looped)
    train = {"steps": 1, "batch_size": 2, "validation_contexts": 2}
    return {"data": DATA, "model": {"kind": "Looped", "options": options}, "train": train}


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "probe", "contexts": 50},
        {"kind": "heads", "contexts": 2, "queries": 2, "ablation": "mean", "top": [2]},
        {"kind": "patching", "contexts": 2},
        {"kind": "attention", "contexts": 2},
    ],
    ids=lambda keys: keys["kind"],
)
def test_each_pass_of_a_loop_is_a_layer(keys):
    looped, unrolled = (RunConfig.parse(run_keys(unrolled=one)) for one in (False, True))
    assert list(looped.site_map().residuals) == [0, 1, 2, 3]
    found, expected = (
        Evaluation(parse_analysis(keys), config.data).score_with(
            ModelPredictor(config.new_network())
        )
        for config in (looped, unrolled)
    )
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("unrolled", [False, True])
def test_a_stored_probe_is_outdated_if_its_model_loops(tmp_path, unrolled):
    run = Run(RunConfig.parse(run_keys(unrolled=unrolled)), RunFolder(tmp_path))
    probe, member = (
        Evaluation.of(parse_analysis({"kind": "probe"}), run.config),
        Member(name="", config=run.config),
    )
    scores = ScoreTable("probe", member, probe, TrainedModel("", run), tmp_path)
    assert any(mend(scores) for mend in MENDS) != unrolled


def test_a_user_can_read_one_pass_and_hook_one_or_all(tmp_path):
    model = icl_lab.train(run_keys(stops_early=True), tmp_path, threads=1, quiet=True)
    prompts, seen = icl_lab.sample({"data": DATA}, 2), []
    prompt = prompts.x, prompts.y, prompts.queries
    assert model.sites[-LOOPS:] == [f"model.residual.{loop}" for loop in range(LOOPS)]
    model.with_hooks({"model.residual": seen.append}).predict(*prompt)
    assert len(seen) == LOOPS
    for site, expected in zip(model.sites[-LOOPS:], seen, strict=True):
        assert model.activations(site, *prompt).equal(expected)

    without_second = model.with_hooks({"model.heads.1": torch.zeros_like})
    assert without_second.activations("model.residual.1", *prompt).equal(seen[0])
    with pytest.raises(InputError, match=r"model\.residual\.0 to model\.residual\.2"):
        model.activations("model.residual", *prompt)
    with pytest.raises(InputError, match="not reached"):
        model.activations("model.residual.2", prompts.x[:, :1], prompts.y[:, :1], prompts.queries)
