import re
import runpy
import shutil
from pathlib import Path

from icl_lab.runs.config import read_run_file
from icl_lab.studies.study_file import read_study

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_the_page_of_settings_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate.py"))
    assert generator["PAGE"].read_text("utf-8") == "\n".join(generator["lines"]())


def test_every_table_of_results_is_current():
    filled = runpy.run_path(str(ROOT / "docs/tables.py"))["filled"]
    pages = [page.read_text("utf-8") for page in PAGES]
    assert sum(page.count("<!-- table:") for page in pages) > 1
    assert list(map(filled, pages)) == pages


def test_every_example_file_is_accepted(tmp_path):
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    examples = re.findall(r"```yaml\n# (\S+)\n(.*?)```", text, re.DOTALL)
    assert len(examples) == text.count("```yaml")
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)  # their plug-ins
    for name, content in examples:
        (tmp_path / name).write_text(content, "utf-8")
    for name, content in examples:
        is_study = re.search(r"^(base|extends):", content, re.MULTILINE)
        (read_study if is_study else read_run_file)(tmp_path / name)


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/python.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(re.sub(r'("steps"|"contexts"): \d+', r"\1: 2", code), {})
    assert "ceiling" in capsys.readouterr().out
    assert (tmp_path / "error.png").exists()


def test_every_link_leads_to_a_file():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
