"""Bring the manual's tables and figures up to date with results/: python scripts/findings"""

import figures
import tables
from stored import ROOT

for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
    page.write_text(tables.filled(page.read_text("utf-8")), "utf-8")
for name, draw in figures.FIGURES.items():
    draw().savefig(ROOT / "docs" / f"{name}.png")
