"""A new family: label 1 inside a ball of radius 1.5, whose centre is the task."""

import torch

import icl_lab


@icl_lab.family(prior=lambda dim: torch.distributions.Normal(torch.zeros(dim), 0.7))
def ball(centre, x):
    return 1.5 - (x - centre).norm(dim=-1)
