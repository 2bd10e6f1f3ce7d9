"""The packaged papers. Each is a folder with a study file for each profile."""

from pathlib import Path

from icl_lab.errors import unknown

PROFILES = ("smoke", "demo", "cpu", "long", "paper")
PARTS = ("claims", "experiments", "published")


def study_file(paper: str, profile: str) -> Path:
    """Return the study file of a packaged paper at one of its `PROFILES`."""
    folders = {path.parent.name: path.parent for path in Path(__file__).parent.glob("*/smoke.yaml")}
    if paper.casefold() not in folders:
        raise unknown("paper", paper, sorted(folders))
    files = {name: folders[paper.casefold()] / f"{name}.yaml" for name in PROFILES}
    profiles = {name: file for name, file in files.items() if file.exists()}
    if profile.casefold() not in profiles:
        raise unknown("profile", profile, profiles)
    return profiles[profile.casefold()]


def packaged_studies() -> dict[str, Path]:
    """Return the packaged study files by `PAPER/NAME`, without those that others only extend."""
    files = sorted(Path(__file__).parent.glob("*/[!_]*.yaml"))
    return {f"{file.parent.name}/{file.stem}": file for file in files if file.stem not in PARTS}


def own_or_packaged(path: Path) -> Path:
    """Return `path` if it exists, and else the packaged study that `PAPER/NAME` names."""
    folder = Path(__file__).parent / str(path.parent).casefold()
    if path.exists() or len(path.parts) != 2 or not any(folder.glob("*.yaml")):
        return path
    studies = {file.stem: file for file in sorted(folder.glob("[!_]*.yaml"))}
    if (name := path.name.casefold().removesuffix(".yaml")) not in studies:
        raise unknown(f"study of {folder.name}", path.name, studies)
    return studies[name]
