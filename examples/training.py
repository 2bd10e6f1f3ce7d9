"""An optimiser and a loss of your own. Run it with: icl run examples/training.yaml --out DIR"""

import torch

import icl_lab


@icl_lab.optimizer
def sgd(parameters, lr, momentum=0.9):
    return torch.optim.SGD(parameters, lr, momentum=momentum)


@icl_lab.loss
def huber(outputs, targets, delta=1.0):
    return torch.nn.functional.huber_loss(outputs, targets, reduction="none", delta=delta)
