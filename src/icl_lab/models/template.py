"""A template file: a user's own wording of prompts, and how a server is asked."""

import re
from pathlib import Path
from string import Formatter
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from icl_lab.config.files import read_yaml
from icl_lab.config.settings import Settings
from icl_lab.errors import InputError, located

Pieces = list[tuple[str, str | None]]  # plain text, and the placeholder that follows it

PLACEHOLDERS = "use {x}, {x1}, {x2}, ... and {y}, and write a plain brace twice"
# The lab fills these in, or reads replies in a way that they would break.
FIXED_IN_REQUEST = ("model", "messages", "prompt", "stream", "n", "echo")


class ServerSettings(Settings):
    """How requests are sent to a served model: a template's key `server`."""

    incidental = frozenset({"concurrency", "retries", "timeout"})

    api: Literal["chat", "completions"] = Field(
        "chat", description="The endpoint. `completions` is for a model with no chat template."
    )
    system: str = Field(
        "Continue the pattern. Reply with only what comes next, and no explanation.",
        description="The system message, for `chat`. Empty sends none.",
    )
    request: dict[str, JsonValue] = Field(
        {},
        description="More keys for the body of each request, such as `max_tokens`. The value "
        "`null` removes a key.",
    )
    concurrency: int = Field(8, ge=1, le=256, description="How many requests are sent at a time.")
    retries: int = Field(
        5,
        ge=0,
        le=100,
        description="How often to try again while no request succeeds. Under a rate limit, each "
        "retry allows at least 15 seconds.",
    )
    timeout: float = Field(120.0, gt=0, le=86_400, description="Seconds to wait for a reply.")

    @model_validator(mode="after")
    def _check_request(self) -> Self:
        for key in map(str.casefold, self.request):
            if key in FIXED_IN_REQUEST:
                raise InputError(f"request cannot set {key}")
            if key in ("api_key", "extra_headers"):
                raise InputError(f"request cannot set {key}: a key goes in OPENAI_API_KEY")
        return self

    def unused(self) -> set[str]:
        return set() if self.api == "chat" else {"system"}


class Template(Settings):
    """How a prompt is written as text for a language model."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    intro: str = Field("", description="Text before the examples. It has no placeholders.")
    example: str | None = Field(
        None,
        description="One example, with `{x}` or `{x1}`, `{x2}`, ... and then `{y}`. For tokens it "
        'has `{y}` alone. `null` is `"{x} -> {y}\\n"`, or for tokens `"{y} "`.',
    )
    query: str | None = Field(
        None, description="The question, with no `{y}`. `null` is `example` up to its `{y}`."
    )
    separator: str = Field(", ", min_length=1, description="The text between the numbers of `{x}`.")
    decimals: int | None = Field(
        None,
        ge=0,
        le=12,
        description="The decimals that real numbers are rounded to. `null` is two, and more for "
        "numbers that are small or close together.",
    )
    labels: tuple[Annotated[str, Field(min_length=1)], ...] = Field(
        (), description="A name for each class or token, in order. Empty means their numbers."
    )
    server: ServerSettings = Field(
        ServerSettings(), description="How requests are sent. Only `openai:` models use this."
    )

    @field_validator("example")
    @classmethod
    def _check_example(cls, text: str | None) -> str | None:
        if text is None:
            return None
        names = placeholders(text)
        if names.count("y") != 1 or names[-1] != "y":
            raise InputError("it needs one {y}, after every {x}")
        ending = around_answer(text)[1]
        if not ending or ending[0].isalnum() or ending.startswith("\\n"):
            raise InputError(
                '{y} must be followed by what ends an answer, such as "\\n" in double quotes'
            )
        return text

    @field_validator("query")
    @classmethod
    def _check_query(cls, text: str | None) -> str | None:
        if text is not None and "y" in placeholders(text):
            raise InputError("it cannot show {y}, which is the answer")
        return text

    @model_validator(mode="after")
    def _check_query_shows_x(self) -> Self:
        if self.example and self.query is not None:
            has_x = len(placeholders(self.example)) > 1
            if has_x != bool(placeholders(self.query)):
                raise InputError("example and query must both show x or, for tokens, neither")
        return self

    @field_validator("labels")
    @classmethod
    def _check_labels(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        if len({label.casefold() for label in labels}) < len(labels):
            raise InputError("two are the same, or differ only in case")
        if any(label != label.strip() or not label.isprintable() for label in labels):
            raise InputError("each is on one line, with no space at either end")
        return labels


def read_template(path: Path) -> Template:
    keys = read_yaml(path)
    with located(path):
        return Template.parse(keys)


def pieces(text: str) -> Pieces:
    """Split `text` into plain text and placeholders. Only `{x}`, `{x1}`, ... and `{y}` are allowed,
    so a template reaches no attribute and no code."""
    try:
        parts = list(Formatter().parse(text))
    except ValueError:
        raise InputError(f"a brace has no partner: {PLACEHOLDERS}") from None
    for _, name, spec, conversion in parts:
        if name is not None and (
            spec or conversion or not re.fullmatch(r"y|x([1-9]\d{0,5})?", name)
        ):
            shown = name + (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
            raise InputError(f"{{{shown:.40}}} is no placeholder: {PLACEHOLDERS}")
    return [(plain, name) for plain, name, _, _ in parts]


def placeholders(text: str) -> list[str]:
    return [name for _, name in pieces(text) if name]


def around_answer(example: str) -> tuple[Pieces, str]:
    """Split an example into the pieces before its {y}, and the plain text after it."""
    parts = pieces(example)
    at = [name for _, name in parts].index("y")
    return [*parts[:at], (parts[at][0], None)], "".join(plain for plain, _ in parts[at + 1 :])
