"""Bringing what earlier releases stored into the shape that this one reads."""

from typing import Any


def study_marker(marker: dict[str, Any]) -> dict[str, Any]:
    """Drop `ideal_learners` from the claims in study.json. It set up a rule that is gone."""
    plan = marker.get("plan")
    claims = plan.get("claims") if isinstance(plan, dict) else None
    for claim in claims.values() if isinstance(claims, dict) else ():
        if isinstance(claim, dict):
            claim.pop("ideal_learners", None)
    return marker
