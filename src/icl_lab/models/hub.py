"""Loading from Hugging Face, whose library is an extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from icl_lab.errors import UnavailableError


@contextmanager
def loading(source: str, what: str = "a sequence-to-sequence model") -> Iterator[Any]:
    try:
        import transformers
    except ImportError:
        raise UnavailableError(
            "a Hugging Face model needs transformers: install icl-lab's hf extra"
        ) from None
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise UnavailableError(f"cannot load {source!r} as {what}: {cause}") from None
