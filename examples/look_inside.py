"""Train a small classifier, then zero its heads one at a time: python examples/look_inside.py"""

import torch

import icl_lab

run = {
    "data": {"families": ["LC"], "dim": 2, "points": 16},
    "model": {"width": 32, "layers": 2},
    "train": {"steps": 200},
}
model = icl_lab.train(run, "out/look-inside")
prompts = icl_lab.sample(run, 2000, seed=1)  # another seed's, so never trained on


def accuracy(predictor):
    answers = predictor.predict(prompts.x, prompts.y, prompts.queries)
    return (answers.predictions == prompts.targets).double().mean()


def zeroing(head):
    return lambda heads: heads.index_fill(2, torch.tensor(head), 0)  # [batch, tokens, heads, width]


print(f"whole model: {accuracy(model):.3f}")
for site in (name for name in model.sites if name.endswith("heads")):
    for head in range(2):
        print(f"without {site} {head}: {accuracy(model.with_hooks({site: zeroing(head)})):.3f}")
