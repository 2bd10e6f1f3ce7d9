"""Turning a user's file into text, in the same way for every kind of file."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import webencodings

from icl_lab.errors import InputError


def decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    """Decode UTF-8 or, after its byte-order mark, UTF-16, as the chunks arrive.

    Any other byte becomes U+FFFD. That does no harm in a comment or in a column that nobody reads,
    and `check_decoded` refuses it in text that is used.
    """
    return webencodings.iter_decode(chunks, "utf-8")[0]


def check_decoded(text: str) -> None:
    """Refuse text that was saved in another encoding. It does not say which, and a wrong guess
    would change a user's words."""
    if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text:
        raise InputError("not UTF-8 text, nor UTF-16 with a byte-order mark: save it as UTF-8")


def read_text(path: Path, max_bytes: int) -> str:
    """Read a whole file. One of over `max_bytes` is refused without being read to its end."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(error.strerror) from None
    if len(content) > max_bytes:
        raise InputError(f"larger than {max_bytes // 1024:,} KiB")
    return "".join(decoded([content]))


def read_lines(file: io.BufferedIOBase, max_length: int) -> Iterator[str]:
    """Yield each line of a file or a pipe as soon as it is complete, whichever way it ends."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    pieces: list[str] = []  # of the line that has not ended yet
    number, length = 1, 0
    for chunk in decoded(iter(file.read1, b"")):
        for piece in io.StringIO(newlines.decode(chunk)):
            pieces.append(piece.removesuffix("\n"))
            length += len(pieces[-1])
            if length > max_length:
                raise InputError(f"line {number}: longer than {max_length:,} characters")
            if piece.endswith("\n"):
                yield "".join(pieces)
                pieces, number, length = [], number + 1, 0
    if pieces:
        yield "".join(pieces)
