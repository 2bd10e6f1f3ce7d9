"""The errors that reach a user as a message, with no traceback."""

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
    """For input that works, but probably not as it was meant. The command goes on."""
    print(f"icl: warning: {message}", file=sys.stderr)


def describe(error: BaseException) -> str:
    is_ours = isinstance(error, InputError | WorkError)
    return str(error) if is_ours else f"{type(error).__name__}: {error}"


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one if any is near."""
    choices = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(str(name).casefold(), choices, n=1)
    if nearest:
        return InputError(f"unknown {what} {name!r}; did you mean {choices[nearest[0]]!r}?")
    return InputError(f"unknown {what} {name!r}; choose from {', '.join(choices.values())}")


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put a file, a line or a key in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{where}: {error}") from None
