"""Knowing that a report is current, so that a study with nothing to do need not draw it again."""

import hashlib
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from icl_lab.errors import InputError
from icl_lab.report.figures import style
from icl_lab.store import files

PAGE, STAMP = "report.html", ".report.json"
# All that a report is drawn from, and all that it writes.
IN_FOLDER = ("study.json", "*.csv", PAGE, "scores/*", "figures/*", "tables/*")
IN_RUNS = ("runs/*/*.json", "runs/*/*.yaml", "runs/*/*.csv")
IN_PACKAGE = ("**/*.py", "report/*.yaml", "report/templates/*")
LIBRARIES = ("matplotlib", "numpy", "pandas", "scipy")


@dataclass(frozen=True)
class Report:
    """What a command says of a report that it has written."""

    cautions: list[str]
    empty_line_causes: list[str]  # why a table lacks a row or a column
    at_a_glance: str  # its first tables, as text


def stamp(folder: Path, report: Report) -> None:
    files.write_json(folder / STAMP, {"of": _checksum(folder), "report": asdict(report)})


def current_report(folder: Path) -> Report | None:
    """Return the folder's report, unless drawing it again could change anything."""
    try:
        stored = files.read_json(folder / STAMP)
    except InputError:
        return None
    return Report(**stored["report"]) if stored["of"] == _checksum(folder) else None


def _checksum(folder: Path) -> str:
    package = Path(__file__).parents[1]
    contents = _contents(folder, IN_FOLDER + IN_RUNS), _contents(package, IN_PACKAGE)
    setting = style.settings(), shutil.get_terminal_size((0, 0)).columns, *map(version, LIBRARIES)
    return hashlib.sha256(repr((contents, setting)).encode()).hexdigest()


def _contents(folder: Path, patterns: Iterable[str]) -> list[tuple[str, str]]:
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return [(path.relative_to(folder).as_posix(), files.sha256(path)) for path in paths]
