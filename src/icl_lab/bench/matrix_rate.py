"""A step's speed as a share of the limit: the rate of one large matrix product."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from icl_lab.bench.timings import median_cost
from icl_lab.runs.run_file import read_run_file
from icl_lab.training.hardware import Hardware

CPU_SIDE, GPU_SIDE = 1024, 8192  # of the square matrices


def operations_a_second(hardware: Hardware, precision: str) -> float:
    """Time the product of two large matrices, in bf16 or else in fp32."""
    hardware.activate()
    side = CPU_SIDE if hardware.device == "cpu" else GPU_SIDE
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    matrix = torch.randn(side, side, dtype=dtype, device=hardware.device)
    cost = median_cost(lambda: (matrix @ matrix)[0, 0].item(), hardware.device)
    return 2 * side**3 / cost.seconds


def operations_in_a_step(keys: Mapping[str, Any]) -> int:
    """Count the floating-point operations in the matrix products of a run's forward and backward
    passes. They are those of the plain code, with attention's masked scores included, so the count
    is the same however a step is computed."""
    config, nowhere = read_run_file(keys), torch.device("meta")
    network, prompts = config.new_network().to(nowhere), config.batch_at(1).to(nowhere)
    with FlopCounterMode(display=False) as counter:
        torch.autograd.backward(network.losses(prompts).sum())
    return int(counter.get_total_flops())
