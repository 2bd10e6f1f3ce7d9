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


def is_whole_text(tokenizer: Any, tokens: list[int]) -> bool:
    """Whether decoding would keep every token. ByT5's tokenizer drops bytes that are not UTF-8,
    and any drops an id beyond its vocabulary, which would make a right answer of a wrong one."""
    if max(tokens, default=0) >= len(tokenizer):
        return False
    pieces = tokenizer.convert_ids_to_tokens(tokens)
    # SentencePiece's mark of a space decodes to nothing at the start of a text.
    return all(
        piece == "▁" or tokenizer.decode([token])
        for token, piece in zip(tokens, pieces, strict=True)
    )
