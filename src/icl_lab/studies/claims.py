"""A study's claims, each with the rule that judges it. The rules are data."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from icl_lab.config.settings import Settings
from icl_lab.errors import InputError, unknown
from icl_lab.statistics.rules import Rule
from icl_lab.studies.filters import Where

RULES = ("above", "below", "within")


class Comparison(Settings):
    """A result, or a paired difference of two, with the rule that judges it."""

    where: Where = Field(
        {}, description="The filter that both sides share. It is laid over the claim's `where`."
    )
    of: Where = Field(description="The filter that picks the results to judge.")
    minus: Where | None = Field(
        None, description="A filter that picks results to subtract, context by context."
    )
    each: tuple[str, ...] = Field(
        (), description="Columns of the results. The test is judged apart for each of their values."
    )
    above: float | None = Field(
        None,
        description="The test holds if its whole interval is above this. Percentages are given as "
        "fractions.",
    )
    below: float | None = Field(
        None, description="The test holds if its whole interval is below this."
    )
    within: float | None = Field(
        None, gt=0, description="The test holds if its whole interval is within ± this."
    )

    @property
    def rules(self) -> list[Rule]:
        return [Rule(word, value) for word in RULES if (value := getattr(self, word)) is not None]


class Claim(Settings):
    """A statement about a study's results, with the tests that decide it."""

    says: str = Field("", description="The claim, in one sentence.")
    variants: dict[str, dict[str, str | int]] = Field(
        {"": {}},
        min_length=1,
        description="Versions of the claim by name, each with its own verdict. A variant's values "
        "replace `{key}` in the filters.",
    )
    headline: str = Field(
        "",
        description="The variant that stands for the claim at the top of the report. Without one, "
        "every variant stands there.",
    )
    where: Where = Field(
        {}, description="The filter that all the claim's tests and controls share."
    )
    tests: dict[str, Comparison] = Field(
        min_length=1, description="The comparisons that decide the claim, by name."
    )
    controls: dict[str, Comparison] = Field(
        {}, description="Comparisons that are shown beside the verdict and decide nothing, by name."
    )

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        if self.headline and self.headline not in self.variants:
            raise unknown("variant for the headline", self.headline, self.variants)
        for name, comparison in self.tests.items():
            if len(comparison.rules) != 1:
                raise InputError(f"tests.{name} needs one of {', '.join(RULES)}")
        for name, comparison in self.controls.items():
            if comparison.rules:
                raise InputError(f"controls.{name} has a rule: a comparison that decides is a test")
        return self

    def comparisons(self) -> Iterator[tuple[str, Comparison]]:
        yield from self.tests.items()
        yield from self.controls.items()

    def sides(self, comparison: Comparison, variant: str) -> list[Where]:
        """Return the filter of the results to judge, and then that of any to subtract, with the
        variant's values filled in."""
        sides = [comparison.of] + ([] if comparison.minus is None else [comparison.minus])
        merged = [self.where | comparison.where | side for side in sides]
        values = self.variants[variant]
        return [{key: _filled(wanted, values) for key, wanted in side.items()} for side in merged]


def _filled(wanted: Any, values: Mapping[str, str | int]) -> Any:
    def value_of(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in values:
            raise unknown("key of the variant", placeholder[1], values)
        return str(values[placeholder[1]])

    if isinstance(wanted, list):
        return [_filled(item, values) for item in wanted]
    if isinstance(wanted, str) and wanted[1:-1] in values and wanted[0] + wanted[-1] == "{}":
        return values[wanted[1:-1]]  # so that a number stays a number
    return re.sub(r"\{(\w+)\}", value_of, wanted) if isinstance(wanted, str) else wanted
