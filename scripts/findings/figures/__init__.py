"""The manual's figures of results, by their names under docs/."""

from figures import of_circuits, of_papers, of_reach

FIGURES = {
    draw.__name__.replace("_", "-"): draw
    for module in (of_papers, of_reach, of_circuits)
    for draw in module.FIGURES
}
