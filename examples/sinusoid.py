"""A new kind of task: a wave of unknown amplitude and phase, seen through noise."""

import numpy as np
import torch

import icl_lab


@icl_lab.task
class wave:
    def __init__(self, noise=0.2):
        self.noise = noise

    def parameters(self, generator):
        return generator.normal(size=2)

    def sample(self, generator, parameters, points):
        x = generator.uniform(-np.pi, np.pi, (points, 1))
        clean = np.hstack([np.sin(x), np.cos(x)]) @ parameters
        return x, clean + self.noise * generator.normal(size=points), clean

    def references(self):
        return {"ceiling": self.posterior_mean}

    def posterior_mean(self, x, y, queries):
        seen, asked = (torch.cat([part.sin(), part.cos()], 1) for part in (x, queries))
        precision = seen.T @ seen + self.noise**2 * torch.eye(2)
        return asked @ torch.linalg.solve(precision, seen.T @ y)
