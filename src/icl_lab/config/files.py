"""YAML as people type it, within limits that keep a hostile file cheap to refuse."""

import re
from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import yaml

from icl_lab.config.text import check_decoded, read_text
from icl_lab.config.typed_numbers import ONE_POINT_OF_THOUSANDS, MaybeThousands, check_commas
from icl_lab.errors import InputError, located, warn

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000  # with aliases expanded

Source = str | Path | Mapping[str, Any]  # a file, or the keys that it would hold


class _Loader(yaml.SafeLoader):
    """Reads scalars as YAML 1.2 does: `3e-3` is a number, `010` is ten and `no` is a word."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.level = 0
        self.extent: dict[yaml.Node, tuple[int, int]] = {}  # a node's values and depth

    def scan_plain(self) -> yaml.ScalarToken:
        token = super().scan_plain()
        if re.match(r"([\w.*-]+:|-)?\N{NO-BREAK SPACE}", token.value):
            raise InputError(
                f"line {token.start_mark.line + 1}: a no-break space, as in text copied from a "
                "web page, stands where YAML needs a plain space"
            )
        return token

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        line = self.peek_event().start_mark.line + 1  # type: ignore[no-untyped-call]
        is_alias = self.check_event(yaml.AliasEvent)
        self.level += 1
        if self.level > MAX_DEPTH:
            raise InputError(f"line {line}: nested more than {MAX_DEPTH} deep")
        node = super().compose_node(parent, index)
        assert node is not None
        self.level -= 1
        if not is_alias:
            check_commas(node)
            if isinstance(node, yaml.ScalarNode):
                with located(f"line {line}"):
                    check_decoded(node.value)
            self._measure(node)
        elif node not in self.extent:
            raise InputError(f"line {line}: an alias stands inside its own anchor")
        values, depth = self.extent[node]
        if values > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(
                f"line {line}: more than {MAX_VALUES:,} values or {MAX_DEPTH} levels, "
                "with aliases expanded"
            )
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError):  # as from `!!int [1]`
            line, kind = node.start_mark.line + 1, node.tag.rpartition(":")[2]
            raise InputError(f"line {line}: this value is no valid {kind}") from None

    def _measure(self, node: yaml.Node) -> None:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
            children = [child for pair in node.value for child in pair]
        extents = [self.extent[child] for child in children]
        self.extent[node] = (
            1 + sum(values for values, _ in extents),
            1 + max((depth for _, depth in extents), default=0),
        )


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"line {line}: a key must be a name; quote text that starts with {{")
        if key.value.casefold() in seen:
            raise InputError(f"line {line}: the key {key.value!r} is repeated")
        seen.add(key.value.casefold())
        if key.value != "<<":
            key.tag = "tag:yaml.org,2002:str"


def _construct_float(loader: _Loader, node: yaml.ScalarNode) -> float:
    number = loader.construct_yaml_float(node)
    return MaybeThousands(number) if ONE_POINT_OF_THOUSANDS.fullmatch(node.value) else number


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false",
    "int": r"[-+]?[0-9][0-9_]*",
    "float": r"[-+]?([0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$", re.IGNORECASE), None
    )
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))
_Loader.add_constructor("tag:yaml.org,2002:float", _construct_float)
# The tag on each mapping in the run folders that `icl import` reads.
_Loader.add_constructor("!munch.Munch", _Loader.yaml_constructors["tag:yaml.org,2002:map"])


class _Dumper(yaml.SafeDumper):
    """Quotes exactly the text that `_Loader` would read as something else."""

    yaml_implicit_resolvers = _Loader.yaml_implicit_resolvers


_Dumper.add_representer(MaybeThousands, _Dumper.represent_float)


def parse_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        if "character '\\t'" in cause:
            cause = "a tab stands where YAML needs spaces"
        raise InputError(f"{line}not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        check_decoded(text)
        number = text.count("\n", 0, error.position) + 1
        raise InputError(
            f"line {number}: YAML does not allow the character U+{error.character:04X}"
        ) from None
    except ValueError as error:
        raise InputError(str(error)) from None


@lru_cache(maxsize=256)
def _parsed(text: str) -> Any:
    """Parse each text once. A study reads every run's config.yaml many times, and that is slow."""
    return parse_yaml(text)


def read_yaml(path: Path) -> dict[str, Any]:
    """Read the keys of a run or study file. An empty file has none."""
    with located(path):
        content = deepcopy(_parsed(read_text(path, MAX_BYTES)))
        if not isinstance(content, dict | None):
            raise InputError(f"expected keys with values, not {content!r:.60}")
        return content or {}


def read_source(source: Source) -> tuple[dict[str, Any], str, Path]:
    """Return a source's keys, its name for messages, and the folder that its paths are relative
    to."""
    if isinstance(source, Mapping):
        content, name, folder = source, "the settings", Path()
    else:
        content, name, folder = read_yaml(Path(source)), str(source), Path(source).parent
        if not content:
            warn(f"{name} is empty, so every setting takes its default")
    return {key.casefold(): plain_copy(value) for key, value in content.items()}, name, folder


def plain_copy(value: Any) -> Any:
    """Copy settings that were given in Python, with arrays and ranges as lists, and NumPy's
    numbers as Python's. So `np.logspace(-4, -2, 3)` means what its values would in a file."""
    if isinstance(value, Mapping):
        return {key: plain_copy(item) for key, item in value.items()}
    if isinstance(value, list | range):
        return [plain_copy(item) for item in value]
    if isinstance(value, tuple):
        return tuple(map(plain_copy, value))
    return value.tolist() if hasattr(value, "tolist") else deepcopy(value)


def to_yaml(content: dict[str, Any]) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
