"""Loading from Hugging Face, whose library is an extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch

from icl_lab.config.settings import digest
from icl_lab.errors import InputError, UnavailableError

# The names under which configs state how many tokens a model has positions for.
POSITION_KEYS = (
    "max_position_embeddings",
    "max_encoder_position_embeddings",
    "max_target_positions",
    "max_seq_len",
    "max_sequence_length",
    "seq_length",
    "context_length",
    "n_positions",
    "n_ctx",
)


def folder_stamp(name: str) -> str:
    """Return a hash that changes whenever a model's folder is saved to. For a hub id it is
    constant."""
    files = {path.name: path.stat() for path in Path(name).glob("*") if path.is_file()}
    return digest(sorted([key, stat.st_size, stat.st_mtime_ns] for key, stat in files.items()))


def check_folder(name: str, load: Callable[[str], object]) -> None:
    """Load a local model and let it go, so that a broken one is refused before any work. A model on
    the hub is left out, since a dry run would download its weights."""
    if Path(name).is_dir():
        _load_once(name, folder_stamp(name), load)


@cache
def _load_once(name: str, _stamp: str, load: Callable[[str], object]) -> None:
    load(name)


@contextmanager
def loading(source: str, what: str = "a sequence-to-sequence model") -> Iterator[Any]:
    """Yield the `transformers` module, and turn its failures to load `source` into
    UnavailableError."""
    try:
        import transformers
    except ImportError:
        raise UnavailableError(
            "a Hugging Face model needs transformers: install icl-lab's hf extra"
        ) from None
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise UnavailableError(f"cannot load {source!r} as {what}: {cause}") from None


def load_whole_model(auto_class: Any, source: str) -> Any:
    """Load a pretrained model in fp32, since T5 models give NaN in fp16. Raise InputError if its
    files lack a weight, which transformers would fill in at random."""
    model, report = auto_class.from_pretrained(
        source,
        dtype=torch.float32,
        trust_remote_code=False,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # so that they are reported, and refused below
    )
    lacking = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    if lacking or _has_embeddings_for_head(model, source):
        names = ", ".join(lacking[:3]) + ", ..." * (len(lacking) > 3) or "the output head"
        raise InputError(
            f"the files of {source} lack weights of a {type(model).__name__}, or have them in "
            f"another shape: {names}. Save the whole model, with its language-model head"
        )
    return model


def _has_embeddings_for_head(model: Any, source: str) -> bool:
    """Return whether the input embeddings stand in for a head that was trained apart from them.
    Transformers does that to a T5 whose head is missing, and reports nothing."""
    saved, _ = type(model.config).get_config_dict(source)
    is_saved_headless = type(model).__name__ not in (saved.get("architectures") or ())
    has_own_head = saved.get("tie_word_embeddings") is False or (
        saved.get("scale_decoder_outputs") is False and is_saved_headless
    )
    if not (has_own_head and model.config.is_encoder_decoder):
        return False
    return model.get_output_embeddings().weight is model.get_input_embeddings().weight


def position_limit(config: Any) -> int | None:
    """Return the number of tokens that the model which reads the prompt has positions for, if its
    config states one. A model of several parts states it in the config of that part."""
    part = getattr(config, "encoder", None) or config.get_text_config()
    limits = (getattr(holder, key, None) for holder in (part, config) for key in POSITION_KEYS)
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)


def is_whole_text(tokenizer: Any, tokens: list[int]) -> bool:
    """Return whether decoding would keep every token. ByT5's tokenizer drops bytes that are not
    UTF-8, and any tokenizer drops an id beyond its vocabulary, which could make a wrong answer look
    right."""
    if max(tokens, default=0) >= len(tokenizer):
        return False
    pieces = tokenizer.convert_ids_to_tokens(tokens)
    # SentencePiece's mark of a space decodes to nothing at the start of a text.
    return all(
        piece == "▁" or tokenizer.decode([token])
        for token, piece in zip(tokens, pieces, strict=True)
    )
