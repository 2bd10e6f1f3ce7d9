"""Numbers and switches that YAML would read otherwise than a person may have meant them."""

import re
from contextlib import suppress
from inspect import Parameter
from itertools import groupby, pairwise

import yaml
from pydantic import TypeAdapter, ValidationError

from icl_lab.errors import InputError

HOW_TO_WRITE = "write a number with no mark between its thousands, and with a point for decimals"
ONE_POINT_OF_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_WITH_MARKS = re.compile(r"[-+]?\d+([.,'’\s]\d+)+(e[-+]?\d+)?", re.IGNORECASE)
_WITH_COMMAS = re.compile(
    r"[-+]?(\d+,\d+(e[-+]?\d+)?|[1-9]\d{0,2}(,\d{3})+(\.\d+)?)", re.IGNORECASE
)


class MaybeThousands(float):
    """A number that was typed like `2.000`. For a real number that is 2. For a count it may be
    2000, so a key that takes a count refuses it."""


def has_marks(value: object) -> bool:
    """Return whether `value` is a number with marks between its digits, such as "2,000" or
    "0,5"."""
    return isinstance(value, str) and bool(_WITH_MARKS.fullmatch(value))


def check_count(key: str, value: object) -> None:
    """Refuse `2.000` as the value of a key that takes whole numbers."""
    typed = f"{value:.3f}" if isinstance(value, MaybeThousands) else value
    if isinstance(typed, str) and ONE_POINT_OF_THOUSANDS.fullmatch(typed):
        raise InputError(
            f"{key} takes a whole number, and the point in {typed} may mark thousands or decimals: "
            f"write it without one, as in {typed.replace('.', '')}"
        )


def as_switch(key: str, value: object) -> bool:
    """Read true or false as any setting does. As plain text, `no` would count as true."""
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise InputError(f"{key} takes true or false, not {value!r:.60}") from None


def as_argument(parameter: Parameter, value: object) -> object:
    """Read an option for a user's function, as the type that its parameter shows: by an
    annotation, or else by its default."""
    key, annotation = f"options.{parameter.name}", parameter.annotation
    is_annotated = annotation is not Parameter.empty
    shown = annotation if is_annotated else type(parameter.default)
    type_name = getattr(shown, "__name__", shown)  # an annotation may be text
    if type_name == "bool" and isinstance(value, str):
        with suppress(InputError):  # other words may be choices of its own, such as "auto"
            return as_switch(key, value)
    if type_name in ("int", "float") and has_marks(value):
        raise InputError(f"{key}: {value!r:.60} is not read as a number: {HOW_TO_WRITE}")
    # A default such as `scale=1` may well stand for a real number, which 1.250 then is.
    if type_name == "int" and isinstance(value, float) and (is_annotated or value.is_integer()):
        check_count(key, value)
    return value


def check_commas(node: yaml.Node) -> None:
    """Refuse a list or a mapping in brackets in which a comma may stand inside a number.

    `[1,2]` and `[64,128]` have two items each. But `[16, 1,024]` uses two kinds of comma, no item
    would be typed as the `024` of `[1,024]`, and no key as the `500` of `{steps: 2,500}`.
    """
    if not (isinstance(node, yaml.CollectionNode) and node.flow_style):
        return
    is_mapping = isinstance(node, yaml.MappingNode)
    items = node.value
    if is_mapping:  # the digits after such a comma have become a key without a value
        items = [key if value.value == "" else value for key, value in node.value]
    neighbours = list(pairwise(items))
    has_spaced_commas = any(
        left.end_mark.line == right.start_mark.line and not _touch((left, right))
        for left, right in neighbours
    )
    for are_touching, run in groupby(neighbours, _touch):
        if not are_touching:
            continue
        pairs = list(run)
        first, rest = pairs[0][0], [right for _, right in pairs]
        typed = ",".join(item.value for item in [first, *rest])
        has_leading_zero = any(re.match(r"0\d", item.value) for item in rest)
        is_one_number = _WITH_COMMAS.fullmatch(typed) and (is_mapping or has_spaced_commas)
        if is_one_number or (has_leading_zero and has_marks(typed)):
            raise InputError(
                f"line {first.start_mark.line + 1}: a comma in {typed:.60} may stand inside a "
                f"number or between two: {HOW_TO_WRITE}, and put a space after a comma that "
                "separates"
            )


def _touch(pair: tuple[yaml.Node, yaml.Node]) -> bool:
    """Return whether both nodes are unquoted values, with nothing but a comma between them."""
    left, right = pair
    are_bare = all(isinstance(node, yaml.ScalarNode) and not node.style for node in pair)
    return are_bare and right.start_mark.index == left.end_mark.index + 1
