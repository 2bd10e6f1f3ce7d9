"""Code as its syntax tree, which unlike bytecode is the same under every version of Python."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any


def outline(node: Any) -> str:
    """Spell out a syntax tree. `ast.dump` and `ast.unparse` change from one Python to the next,
    where a field that is added is empty in older code."""
    if isinstance(node, list):
        return f"[{', '.join(map(outline, node))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = ((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
    return f"{type(node).__name__}({', '.join(f'{name}={outline(v)}' for name, v in fields)})"


@lru_cache(maxsize=64)
def definitions_in(source: bytes) -> dict[CodeType, str]:
    """Return the outline of each function that a file defines, by the code that it compiles to.
    So a function in memory is found only if it still is what the file says."""
    # By name and first line, which several lambdas may share.
    nodes: dict[tuple[str, int], list[ast.AST]] = defaultdict(list)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Lambda):
            nodes["<lambda>", node.lineno].append(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first_line = min(
                [node.lineno, *(decorator.lineno for decorator in node.decorator_list)]
            )
            nodes[node.name, first_line].append(node)
    outlines, met = {}, Counter[tuple[str, int]]()
    for code in _nested(compile(source, "", "exec", dont_inherit=True)):
        if (place := (code.co_name, code.co_firstlineno)) in nodes:
            outlines[code] = f"{met[place]} of {outline(nodes[place])}"
            met[place] += 1
    return outlines


def _nested(code: CodeType) -> Iterator[CodeType]:
    for part in code.co_consts:
        if isinstance(part, CodeType):
            yield part
            yield from _nested(part)
