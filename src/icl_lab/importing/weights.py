"""The checkpoints of dtsip/in-context-learning, under the names of our decoder's weights."""

import pickle
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from icl_lab.errors import InputError

OUTER = {
    "_read_in": "codec.token_in",
    "_backbone.wpe": "positions",
    "_backbone.ln_f": "norm",
    "_read_out": "out",
}
IN_BLOCK = {
    "ln_1": "attention_norm",
    "attn.c_attn": "mixer.qkv",
    "attn.c_proj": "mixer.mix",
    "ln_2": "mlp_norm",
    "mlp.c_fc": "up",
    "mlp.c_proj": "down",
}
# The causal masks of older checkpoints, and word embeddings, which no input ever reaches.
IDLE = re.compile(r"_backbone\.(wte\.weight|h\.\d+\.attn\.(bias|masked_bias))")


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load a checkpoint that holds only tensors and plain data. Raise InputError for any other
    file."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError("it is damaged, or holds more than tensors and so is not opened") from None
    except OSError as error:
        raise InputError(error.strerror or "it is damaged") from None
    except Exception as error:  # torch raises many kinds on a file that is no checkpoint
        raise InputError(f"it is damaged ({type(error).__name__})") from None
    if not isinstance(content, dict):
        raise InputError("it holds no state dict")
    return content


def renamed(theirs: Any, ours: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the state dict `theirs` under the names of `ours`. Raise InputError unless every
    weight fits."""
    if not isinstance(theirs, dict):
        raise InputError("it has no model_state_dict")
    weights = {}
    for key, tensor in theirs.items():
        if IDLE.fullmatch(str(key)):
            continue
        module, _, part = str(key).rpartition(".")
        block = re.fullmatch(r"_backbone\.h\.(\d+)\.(.+)", module)
        name = f"layers.{block[1]}.{IN_BLOCK.get(block[2])}" if block else OUTER.get(module)
        if (name := f"{name}.{part}") not in ours or not isinstance(tensor, Tensor):
            raise InputError(f"the weight {key} has no place in the model of config.yaml")
        tensor = tensor.T if block and tensor.ndim == 2 else tensor  # Conv1D is [in, out]
        if tensor.shape != ours[name].shape:
            raise InputError(
                f"the weight {key} has shape {list(theirs[key].shape)}, unlike config.yaml's model"
            )
        if not tensor.isfinite().all():
            raise InputError(f"the weight {key} holds NaN or infinity")
        weights[name] = tensor.float()
    if lacking := [name for name in ours if name not in weights]:
        raise InputError(
            f"it lacks {len(lacking)} weights of config.yaml's model, from {lacking[0]}"
        )
    return weights
