"""The few kinds of chart that every analysis is shown in, as plain data. `report` draws them.

Results are rows as in results.csv, pooled over seeds. Each `predictor` gets a curve or a dot.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd

from icl_lab.core.metrics import Metric
from icl_lab.runs.config import RunConfig

WHOLE_RANGE = (-3, 103)  # of a share in percent, with a margin
LAYER = "layer (0 is the embedding)"
BANDS = "Bands are 95% intervals."
MAX_PANELS = 16


@dataclass(frozen=True)
class Panel:
    """The results on one pair of axes."""

    title: str
    models: pd.DataFrame
    references: pd.DataFrame | None = None
    label: str = ""  # of the values' axis, if not their metric's
    limits: tuple[float, float] | None = None
    log: bool | None = None  # by default, as its metric says


@dataclass(frozen=True)
class Chart:
    """The description of one figure."""

    caption: str
    name: str = field(default="", kw_only=True)  # tells apart the charts of one experiment
    title: str = field(default="", kw_only=True)
    columns: int = field(default=3, kw_only=True)  # the most panels in a row


@dataclass(frozen=True)
class Dots(Chart):
    """A row for each predictor, with a dot and its interval."""

    panels: Sequence[Panel]


@dataclass(frozen=True)
class Curves(Chart):
    """A curve for each predictor, against the column `x`."""

    panels: Sequence[Panel]
    x: str  # a column of the results
    x_label: str = ""
    x_scale: Literal["linear", "log", "symlog"] = "linear"
    shaded: tuple[float, str] | None = None  # from where on, and what that means


@dataclass(frozen=True)
class Heatmap:
    """One panel of a `Heatmaps`."""

    title: str
    values: pd.DataFrame
    limits: tuple[float, float]  # a negative lower one makes it red and blue
    faint: pd.DataFrame | None = None  # the cells whose numbers are grey
    framed: pd.DataFrame | None = None
    group: str = ""  # such as a layer. Each group is one row of the figure
    log: bool = False  # whether its colours are on a logarithmic scale


@dataclass(frozen=True)
class Heatmaps(Chart):
    """Values under two conditions, as coloured cells."""

    grids: Sequence[Heatmap]
    x_label: str = ""
    y_label: str = ""
    colour_label: str = ""  # with one, there is a colour bar
    numbers: bool = True  # in the cells, where they fit


@dataclass(frozen=True)
class PhaseGrid:
    """One panel of a `Phases`."""

    title: str
    names: pd.DataFrame  # of each cell's phase, or NaN where it has none
    unsure: pd.DataFrame  # the cells that are drawn pale


@dataclass(frozen=True)
class Phases(Chart):
    """Cells that are coloured by a name, and not by a number."""

    grids: Sequence[PhaseGrid]
    x_label: str
    y_label: str


@dataclass(frozen=True)
class Cloud:
    """Points in three dimensions. Each has a class, or −1 for black."""

    title: str
    points: Any
    classes: Sequence[int]


@dataclass(frozen=True)
class Clouds(Chart):
    """Scatter plots in three dimensions."""

    clouds: Sequence[Cloud]


@dataclass(frozen=True)
class Experiment:
    """What one analysis found in a study."""

    models: pd.DataFrame
    references: pd.DataFrame  # repeated for each run that they stand beside
    scores: Mapping[str, pd.DataFrame]  # by run. The first seed stands for all
    configs: Mapping[str, RunConfig]
    swept_keys: Sequence[str]
    marked: Callable[[str], str]  # a run's name, with a mark if it never learned

    def where(self, **values: Any) -> "Experiment":
        """Return the results that have these `values`. A reference that lacks a condition, such as
        a layer, matches every value of it."""
        models, references = self.models, self.references
        for key, value in values.items():
            models = models[models[key] == value]
            references = references[references[key].isna() | (references[key] == value)]
        return replace(self, models=models, references=references)

    def split(self, key: str) -> Iterator[tuple[Any, "Experiment"]]:
        """Yield each value of the column `key`, with the results that have it."""
        return ((value, self.where(**{key: value})) for value in self.models[key].dropna().unique())

    def assign(self, **columns: Any) -> "Experiment":
        models, references = (rows.assign(**columns) for rows in (self.models, self.references))
        return replace(self, models=models, references=references)

    def with_suites(self) -> "Experiment":
        """Add the column `suite`, which holds each row's family or else its split."""
        return self.assign(suite=lambda rows: titles_of(rows, ["family", "split"]))

    def panels(self, key: str, **look: Any) -> list[Panel]:
        """Return a panel for each value of the column `key`."""
        return [Panel(str(v), part.models, part.references, **look) for v, part in self.split(key)]

    @property
    def metrics(self) -> list[Metric]:
        return list(dict.fromkeys(self.models["declared"]))

    @property
    def everyone(self) -> pd.DataFrame:
        """The models' results, and then each reference's once."""
        return with_references(self.models, self.references)


def single_panel_charts(chart: Chart) -> Iterator[tuple[str, Chart]]:
    """Yield each panel of `chart` as a chart of its own, with a name for it."""
    key = next(key for key in ("panels", "grids", "clouds") if hasattr(chart, key))
    parts = getattr(chart, key)
    titles = [part.title for part in parts]
    for part in parts:
        name = part.title
        if isinstance(part, Panel) and (not name or titles.count(name) > 1):
            name = ", ".join(filter(None, [name, part.label or part.models["metric"].iloc[0]]))
        only: dict[str, Any] = {key: [part]}
        yield name, replace(chart, **only)


def with_references(models: pd.DataFrame, references: pd.DataFrame) -> pd.DataFrame:
    """Return the models' results, and then each reference's once, with its label as `predictor`."""
    first_runs = references.groupby("label")["reference_for"].transform("first")
    once = references[references["reference_for"] == first_runs]
    return pd.concat([models, once.assign(predictor=once["label"])])


def titles_of(rows: pd.DataFrame, keys: Sequence[str]) -> list[str | None]:
    """Title each row by its values of `keys`, such as "LC, layer 2". A row that has none of them
    gets None."""

    def words(key: str, value: Any) -> str:
        return value if isinstance(value, str) else f"{key.replace('_', ' ')} {value:g}"

    return [
        ", ".join(words(key, row[key]) for key in keys if not pd.isna(row.get(key))) or None
        for row in rows.to_dict("records")
    ]


def result_heatmap(
    title: str, rows: pd.DataFrame, down: str, across: str, largest: float = 0
) -> Heatmap:
    """Make a heat map of one metric under two conditions. Its colours reach to ± `largest`, or else
    fit its values."""
    metric: Metric = rows["declared"].iloc[0]
    values, lows, highs = (
        metric.scale * rows.pivot(index=down, columns=across, values=key)
        for key in ("value", "ci_low", "ci_high")
    )
    largest = largest or max(1e-9, values.abs().fillna(0).max(axis=None))
    is_signed = metric.bounds[0] < 0
    faint = (lows <= 0) & (highs >= 0) if is_signed else None
    return Heatmap(title, values, (-largest if is_signed else 0, largest), faint)


def by_conditions(experiment: Experiment, conditions: Sequence[str]) -> Iterator[Chart]:
    """Yield a chart for each metric: heat maps over the last two conditions, curves over the only
    one if it is a number, and else dots."""
    for metric, part in experiment.with_suites().split("metric"):
        rows, name = part.models.dropna(subset="value"), {"name": metric}
        keys = [key for key in conditions if key in rows and rows[key].notna().all()]
        if rows.empty:
            continue
        if len(keys) > 1:
            everyone = part.everyone
            titles = titles_of(
                everyone.assign(seed=_lone_seeds(everyone)),
                ["predictor", "seed", "suite", *keys[:-2]],
            )
            groups = list(everyone.groupby(pd.Series(titles).to_numpy(), sort=False))
            largest = part.metrics[0].scale * rows["value"].abs().max()
            grids = [
                result_heatmap(title, of_title, keys[-2], keys[-1], largest)
                for title, of_title in groups
            ]
            caption = "Means over contexts. A value in grey has an interval that holds zero."
            caption += _cut_short(len(grids))
            yield Heatmaps(
                caption, grids[:MAX_PANELS], keys[-1], keys[-2], part.metrics[0].label, **name
            )
        elif keys and not any(isinstance(value, str) for value in rows[keys[0]]):
            part = replace(part, models=_seeds_apart(part.models))
            yield Curves(f"Means over contexts. {BANDS}", part.panels("suite"), keys[0], **name)
        else:
            panels = part.assign(
                panel=lambda rows, keys=keys: titles_of(rows, ["suite", *keys])
            ).panels("panel")
            yield Dots("Means over contexts, with 95% intervals.", panels, **name)


def over_training(
    experiment: Experiment, conditions: Sequence[str], lines: Sequence[str]
) -> Iterator[Chart]:
    """Yield a chart of each suite's first metric against the step. Each value of the conditions
    `lines` has a curve, in a panel for one run. Without such conditions, each run has a curve."""
    lines = [
        key for key in lines if key in experiment.models and experiment.models[key].notna().any()
    ]
    experiment = replace(experiment, models=experiment.models.dropna(subset=lines)).with_suites()
    models = experiment.models
    first_metrics = models.groupby("suite", dropna=False)["metric"].transform("first")
    models = _seeds_apart(models[models["metric"] == first_metrics])
    keys = [key for key in conditions if key in models and key not in lines]
    keys = [key for key in keys if key in ("family", "split") or models[key].nunique() > 1]
    panels = []
    for title, rows in models.groupby(
        pd.Series(titles_of(models, keys)).fillna("").to_numpy(), sort=False
    ):
        first = rows.iloc[0]
        fixed = {key: first[key] for key in ["metric", *keys] if not pd.isna(first[key])}
        references = experiment.where(**fixed).references
        if not lines:
            panels.append(Panel(title, rows, references))
            continue
        for run, of_run in rows.groupby("predictor", sort=False):
            panels.append(
                Panel(f"{run}: {title}", of_run.assign(predictor=titles_of(of_run, lines)))
            )
    caption = f"Each snapshot on the same contexts. {BANDS}{_cut_short(len(panels))}"
    yield Curves(caption, panels[:MAX_PANELS], "step", x_scale=axis_scale(models["step"]))


def axis_scale(values: Iterable[float]) -> Literal["linear", "symlog"]:
    """Choose a logarithmic axis if `values` are spaced that way, and else a linear one."""
    places = sorted(set(values) - {0})
    is_log_spaced = len(places) > 3 and places[len(places) // 2] < places[-1] / 4
    return "symlog" if is_log_spaced else "linear"


def _lone_seeds(rows: pd.DataFrame) -> list[int | None]:
    """Return each row's seed if its seeds were not pooled, as those of a head are not, and else
    None."""
    if "head" not in rows or rows["seeds"].explode().nunique() < 2:
        return [None] * len(rows)
    pairs = zip(rows["seeds"], rows["head"], strict=True)
    return [seeds[0] if seeds and head is not None else None for seeds, head in pairs]


def _seeds_apart(rows: pd.DataFrame) -> pd.DataFrame:
    named = titles_of(rows.assign(seed=_lone_seeds(rows)), ["predictor", "seed"])
    return rows.assign(predictor=named)


def _cut_short(panels: int) -> str:
    return f" These are the first {MAX_PANELS} of {panels} panels." if panels > MAX_PANELS else ""
