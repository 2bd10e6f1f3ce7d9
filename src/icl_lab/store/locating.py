"""Where the run that a user names lies: FOLDER, FOLDER@STEP, or trained:NAME."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from icl_lab.config.overrides import holds_options
from icl_lab.errors import InputError, unknown
from icl_lab.store.run_folder import RunFolder

TRAINED = "trained:"
SKLEARN = "sklearn:"  # before the name of a table that comes with scikit-learn
PATH_KEYS = (".start_from", ".data.path")  # how the paths of the keys that name a file end
SHIPPED = Path(__file__).parent.parent / "trained"


def shipped_folders() -> dict[str, Path]:
    """Return the models that come with the lab, by name."""
    folders = sorted(marker.parent for marker in SHIPPED.glob("*/*/run.json"))
    return {folder.relative_to(SHIPPED).as_posix(): folder for folder in folders}


def is_shipped(name: str) -> bool:
    return name.casefold().startswith(TRAINED)


def locate(name: str) -> tuple[RunFolder, int | None]:
    """Return the folder of the run that `name` means, and the step if it names one."""
    if is_shipped(name) and not Path(name).is_dir():
        written, folders = name[len(TRAINED) :].strip(), shipped_folders()
        if "@" in written:
            raise InputError(f"{name}: a shipped model has its final weights alone")
        if written.casefold() not in folders:
            raise unknown("trained model", written, folders)
        return RunFolder(folders[written.casefold()]), None
    folder, at, step = name.rpartition("@")
    if at and step.isdecimal() and not Path(name).is_dir():
        return RunFolder(Path(folder)), int(step)
    return RunFolder(Path(name)), None


def run_file_of(path: Path) -> Path:
    """Return the config.yaml of a run's folder or of a shipped model. Any other path is taken for a
    run file."""
    folder, _ = locate(str(path))
    return folder.config_path if folder.exists() else path


def from_folder(folder: Path, name: str) -> str:
    """Resolve a path relative to `folder`. The name of a shipped model or table stays as it is."""
    return name if name.casefold().startswith((TRAINED, SKLEARN)) else str(folder / name)


def with_paths_from(folder: Path, keys: Any, path: str = "") -> Any:
    """Return a file's keys, with each one that names another file made to start from `folder`."""
    if isinstance(keys, Mapping) and not holds_options(path.rpartition(".")[2]):
        return {
            key: with_paths_from(folder, value, f"{path}.{str(key).casefold()}")
            for key, value in keys.items()
        }
    if isinstance(keys, list):
        return [with_paths_from(folder, value, path) for value in keys]
    names_a_file = path.endswith(PATH_KEYS) and isinstance(keys, str) and keys
    return from_folder(folder, keys) if names_a_file else keys
