"""The base of every group of settings, and the messages for wrong ones."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from icl_lab.config.typed_numbers import HOW_TO_WRITE, check_count, has_marks
from icl_lab.errors import InputError, unknown


@dataclass(frozen=True)
class Neutral:
    """Marks the value at which a key switches nothing on: `Annotated[int, Neutral(0)]`. At that
    value, whatever its default is, the key is left out of `identity`."""

    value: Any


class Settings(BaseModel):
    """Frozen settings. Keys and choices ignore case, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Keys that decide no stored number, and so stay out of `identity`.
    incidental: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, given: Any) -> Any:
        if given is None:  # `train:` with nothing under it
            given = {}
        if not isinstance(given, Mapping):
            return given
        values: dict[str, Any] = {}
        for written, value in given.items():
            key = str(written).casefold()
            if key not in cls.model_fields:
                raise unknown("key", written, cls.model_fields)
            annotation: Any = cls.model_fields[key].annotation
            if get_origin(annotation) is Literal:
                if not isinstance(value, str) or value.casefold() not in get_args(annotation):
                    raise unknown(key, value, get_args(annotation))
                value = value.casefold()
            elif get_origin(annotation) is tuple and isinstance(value, str | int | float):
                value = [value]
            _check_items(key, value, _item_types(annotation))
            values[key] = value
        return cls.defaults_for(values) | values

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the defaults that depend on the other keys' `values`."""
        return {}

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Check `given`, and raise an error that names each wrong key and its cause."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    def unused(self) -> set[str]:
        """Return the keys that the other keys leave without effect."""
        return set()

    def identity(self) -> dict[str, Any]:
        """Return the values that decide results, which ids and the names of stored files hash."""
        neutral = {
            key
            for key, field in type(self).model_fields.items()
            if Neutral(getattr(self, key)) in field.metadata
        }
        plain = self.model_dump(mode="json", exclude=self.unused() | self.incidental | neutral)
        return {
            key: part.identity() if isinstance(part := getattr(self, key), Settings) else value
            for key, value in plain.items()
        }


def raw_value(given: Any, key: str) -> str:
    """Look a key up in unparsed settings, whose keys may be in any case. Return its value as text,
    or "" if it is absent."""
    keys = given.items() if isinstance(given, Mapping) else ()
    value = next((value for name, value in keys if str(name).casefold() == key), "")
    return "null" if value is None else str(value)  # not "None": `none` is a kind of model


def raw_choice(given: Any, key: str) -> str | None:
    """Look up a choice such as `kind` in unparsed settings. Return it in lower case, or None if it
    is absent."""
    return raw_value(given, key).casefold() or None


def kinds_of(classes: Sequence[type[Settings]]) -> dict[str, type[Settings]]:
    """Return the classes by the values of their key `kind`."""
    return {kind: cls for cls in classes for kind in get_args(cls.model_fields["kind"].annotation)}


@cache
def _item_types(annotation: Any) -> frozenset[Any]:
    """Return the types that a key's value, or the items of its lists, may have."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _item_types(arguments[0])
    if origin is Literal:
        return frozenset(map(type, arguments))
    if origin in (Union, UnionType, list, tuple):
        return frozenset().union(*map(_item_types, arguments))
    return frozenset([annotation])


def _check_items(key: str, value: Any, types: frozenset[Any]) -> None:
    """Refuse what pydantic would turn into a number that may not be the one meant."""
    if Any in types:
        return
    if isinstance(value, list | tuple):
        for item in value:
            _check_items(key, item, types)
    elif isinstance(value, bool) and bool not in types:
        raise InputError(f"{key} cannot be true or false")
    elif int in types and float not in types:
        check_count(key, value)


def explain(error: ValidationError) -> str:
    """Word pydantic's errors as `key.path: cause`."""
    causes = []
    for problem in error.errors()[:5]:
        if problem["type"] == "value_error":
            cause = str(problem["ctx"]["error"])
        elif problem["type"] == "missing":
            cause = "this key is missing"
        elif problem["type"] in ("model_type", "dict_type"):
            cause = f"expected keys with values, not {problem['input']!r:.60}"
        elif problem["type"] == "too_short":
            if problem["input"]:  # the items were refused, and have their own messages
                continue
            cause = "the list is empty"
        else:
            cause = f"{problem['msg'].replace('Input ', '').replace('tuple', 'list')}"
            cause += f", not {problem['input']!r:.60}"
            if problem["type"] in ("int_parsing", "float_parsing") and has_marks(problem["input"]):
                cause = f"{problem['input']!r:.60} is not read as a number: {HOW_TO_WRITE}"
        path = ".".join(str(part) for part in problem["loc"])
        causes.append(f"{path}: {cause}" if path else cause)
    return "; ".join(causes)


def digest(value: Any) -> str:
    """Return a short stable hash of plain data. Any settings in it count by their `identity`."""
    text = json.dumps(value, sort_keys=True, default=lambda settings: settings.identity())
    return hashlib.sha256(text.encode()).hexdigest()[:12]
