"""The tables, through a real pdflatex."""

import os
import re
import shutil
import subprocess

import pytest

from icl_lab.report.latex import latex_table
from icl_lab.report.latex_text import latex
from icl_lab.report.names import DisplayNames
from icl_lab.report.tables import Entry, ReportTable

ENTRY = Entry("−0.000123", "−0.000456 to 0.000789", "95.65", note="n = 1,000, 2 seeds")


@pytest.fixture
def compile_tables(tmp_path):
    """Fails unless they compile in a plain article, and none overruns its page."""
    if not shutil.which("pdflatex") and not os.environ.get("CI"):
        pytest.skip("needs pdflatex")

    def run(tables):
        assert tables
        start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        text = "\n".join([start, "\\clearpage\n".join(tables), r"\end{document}"])
        (tmp_path / "paper.tex").write_text(text, "ascii")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        code = subprocess.run(command, cwd=tmp_path, capture_output=True).returncode
        log = (tmp_path / "paper.log").read_text("latin-1")
        assert code == 0, log[-2000:]
        assert not re.findall(r"(?:Overfull|Float too large|Missing character).*\n.*", log)

    return run


def grid(labels, columns, title="T"):
    rows = [(list(row), [ENTRY] * len(columns)) for row in labels]
    return ReportTable("t", title, "", "", ["name"] * len(labels[0]), columns, rows)


@pytest.mark.slow
def test_the_papers_tables_compile_and_fit(compile_tables, smoke, arithmetic_smoke):
    paths = [*smoke.glob("tables/*.tex"), *arithmetic_smoke.glob("tables/*.tex")]
    compile_tables([path.read_text() for path in paths])


@pytest.mark.slow
def test_any_name_compiles_and_any_size_fits(compile_tables):
    characters = "".join(map(chr, [*range(0x250), *range(0x370, 0x400), *range(0x2000, 0x2270)]))
    names = [characters[start : start + 8] for start in range(0, len(characters), 8)]
    grids = [
        grid([[name] for name in [*names, "中文 🙂", "W" * 150]], ["α=0.1"], title="β ≤ 2²"),
        grid([["a long name of a run with a_swept=value"] * 5] * 3, ["accuracy of things"] * 12),
    ]
    compile_tables([latex_table(one, "A caveat") for one in grids])


def test_a_table_in_parts_loses_no_cell():
    rows = [([f"r{i}"], [Entry(f"<{i}.{j}>", "0 to 1") for j in range(20)]) for i in range(90)]
    text = latex_table(ReportTable("t", "T", "", "", [""], ["c"] * 20, rows), "")
    assert text.count(r"\begin{table}") > 4
    assert all(text.count(latex(one.value)) == 1 for _, entries in rows for one in entries)


def test_each_sentence_of_a_caption_has_one_mark_and_its_display_names():
    table = ReportTable("t", "Which heads?", "", "Means; LC", [""], ["c"], [(["r"], [ENTRY])])
    text = latex_table(table, "A caveat.", DisplayNames({"LC": "lines"}))
    assert r"\caption{Which heads? Means; lines. A caveat.}" in text


def test_letters_stay_readable():
    assert latex("α=0.1 µé 中") == r"$\alpha$=0.1 $\mu$\'{e} {[}U+4E2D{]}"
