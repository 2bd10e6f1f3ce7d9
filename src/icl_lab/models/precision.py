"""Whether matrix products of fp32 numbers may be rounded to TF32."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def fp32_products(in_tf32: bool = False) -> Iterator[None]:
    """Compute fp32 products in full inside the `with` block, or else in TF32.

    torch has two switches, each for the whole process. The one for matrix products is often turned
    on by a caller's script. cuDNN's, for RNNs and convolutions, is on by default.
    """
    # Read by torch's newer names, since the older ones raise once a caller has used the newer.
    # Set by the older, which keep both in step.
    backends: Any = torch.backends
    matmul_before = "high" if backends.cuda.matmul.fp32_precision == "tf32" else "highest"
    if backends.mkldnn.matmul.fp32_precision == "bf16":
        matmul_before = "medium"
    cudnn_before = backends.cudnn.conv.fp32_precision == "tf32"
    torch.set_float32_matmul_precision("high" if in_tf32 else "highest")
    backends.cudnn.allow_tf32 = in_tf32
    for kernels in (backends.cudnn.conv, backends.cudnn.rnn):  # or they follow torch's overall one
        kernels.fp32_precision = "tf32" if in_tf32 else "ieee"
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(matmul_before)
        backends.cudnn.allow_tf32 = cudnn_before
