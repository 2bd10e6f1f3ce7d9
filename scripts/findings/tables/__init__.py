"""The manual's tables of results. Each stands between `<!-- table: NAME -->` and `<!-- end -->`,
where NAME is a function in this folder."""

import re

from tables import of_arithmetic, of_blended, of_circuits, of_claims, of_others, of_reach

TABLES = {
    table.__name__: table
    for module in (of_claims, of_blended, of_arithmetic, of_circuits, of_others, of_reach)
    for table in module.TABLES
}


def filled(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        header, *rows = (f"| {' | '.join(row)} |" for row in TABLES[match[1]]())
        rule = "|---" * header.count(" |") + "|"
        return "\n".join([f"<!-- table: {match[1]} -->", header, rule, *rows, "<!-- end -->"])

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)
