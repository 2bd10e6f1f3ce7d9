"""Fills the pages' tables from results/: python scripts/tables

A table stands between `<!-- table: NAME -->` and `<!-- end -->`, and NAME is a function in this
folder.
"""

import re

import of_arithmetic
import of_blended
import of_circuits
import of_claims
import of_others
import of_reach
from stored import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLES = {
    table.__name__: table
    for table in (
        *of_claims.TABLES,
        *of_blended.TABLES,
        *of_arithmetic.TABLES,
        *of_circuits.TABLES,
        *of_others.TABLES,
        *of_reach.TABLES,
    )
}


def filled(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        header, *rows = (f"| {' | '.join(row)} |" for row in TABLES[match[1]]())
        rule = "|---" * header.count(" |") + "|"
        return "\n".join([f"<!-- table: {match[1]} -->", header, rule, *rows, "<!-- end -->"])

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text("utf-8")), "utf-8")
