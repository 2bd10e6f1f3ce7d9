"""The errors that reach a user as a message, with no traceback."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong. Commands exit with 2."""


class UnavailableError(InputError):
    """A pretrained model cannot be loaded here. A dry run does without it."""


class DamagedError(InputError):
    """A stored file is not as it was written."""


class WorkError(RuntimeError):
    """The input was good, and the work failed. Commands exit with 1."""


class DivergedError(WorkError):
    """A run's loss blew up. The run is marked failed, and a study goes on without it."""


def warn(message: str) -> None:
    """Print a warning about input that works, but probably not as it was meant. The command goes
    on."""
    print(f"icl: warning: {message}", file=sys.stderr)


def _lack_of_memory(error: BaseException) -> str:
    """Return advice if `error` is a failed allocation, and else nothing."""
    # PyTorch raises a plain RuntimeError on a CPU, in words that depend on the system.
    is_of_torch = isinstance(error, RuntimeError) and re.search(
        "DefaultCPUAllocator|std::bad_alloc|(CUDA|MPS backend) out of memory", str(error)
    )
    if not (is_of_torch or isinstance(error, MemoryError)):
        return ""
    size = re.search(r"allocate (\d+) bytes", str(error))
    request = f" for {int(size[1]) / 1e9:,.1f} GB more" if size else ""
    return (
        f"not enough memory{request}: lower train.batch_size, the length of a prompt, "
        "the vocabulary or the size of the model"
    )


@contextmanager
def naming_lack_of_memory() -> Iterator[None]:
    """Turn a failed allocation inside into a WorkError that says what to change."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if advice := _lack_of_memory(error):
            raise WorkError(advice) from error
        raise


def describe(error: BaseException) -> str:
    """Return an error as one message for a user. An unexpected error is named by its type."""
    is_ours = isinstance(error, InputError | WorkError)
    return str(error) if is_ours else _lack_of_memory(error) or f"{type(error).__name__}: {error}"


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, with the nearest one if any is
    near."""
    choices = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(str(name).casefold(), choices, n=1)
    if nearest:
        return InputError(f"unknown {what} {name!r}; did you mean {choices[nearest[0]]!r}?")
    return InputError(f"unknown {what} {name!r}; choose from {', '.join(choices.values())}")


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put `where`, such as a file, a line or a key, in front of any InputError that the `with`
    block raises."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{where}: {error}") from None
