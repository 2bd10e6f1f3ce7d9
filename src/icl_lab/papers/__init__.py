"""The packaged papers. Each is a folder with a study file for each profile."""

from pathlib import Path

from icl_lab.errors import unknown

PROFILES = ("smoke", "demo", "cpu", "paper")


def study_file(paper: str, profile: str) -> Path:
    folders = {path.parent.name: path.parent for path in Path(__file__).parent.glob("*/paper.yaml")}
    if paper.casefold() not in folders:
        raise unknown("paper", paper, sorted(folders))
    if profile.casefold() not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    return folders[paper.casefold()] / f"{profile.casefold()}.yaml"
