import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from icl_lab import api
from icl_lab.models.template import read_template
from icl_lab.papers import own_or_packaged
from icl_lab.runs.run_file import read_run_file
from icl_lab.studies.study_file import read_study

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_settings_and_the_glossary_are_current():
    pages = runpy.run_path(str(ROOT / "scripts/reference_pages.py"))["pages"]()
    assert {path: path.read_text("utf-8") for path in pages} == pages


@pytest.mark.slow
def test_every_table_of_results_is_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/findings")
    from tables import filled

    pages = [page.read_text("utf-8") for page in PAGES]
    assert sum(page.count("<!-- table:") for page in pages) > 1
    assert list(map(filled, pages)) == pages


@pytest.fixture
def examples(tmp_path):
    """The pages' YAML files, written out."""
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    examples = re.findall(r"```yaml\n# (\S+)\n(.*?)```", text, re.DOTALL)
    assert len(examples) == text.count("```yaml")
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)  # their plug-ins
    for name, content in examples:
        (tmp_path / name).write_text(content, "utf-8")
    return examples


def test_every_example_file_is_accepted(examples, tmp_path):
    for name, content in examples:
        if re.search(r"^(example|server):", content, re.MULTILINE):
            read_template(tmp_path / name)
            continue
        is_study = re.search(r"^(base|extends):", content, re.MULTILINE)
        (read_study if is_study else read_run_file)(tmp_path / name)


@pytest.mark.slow
def test_every_command_runs(examples, icl, monkeypatch):
    """Training is cut short, and a study is only read. `import` needs another project's files."""
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    blocks = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    commands = re.findall(r"^(?:\.venv/bin/)?icl (?!import|bench)(.*)", blocks, re.MULTILINE)
    assert len(commands) > 8

    def read_only(study, out, set, seeds, **_):
        read_study(own_or_packaged(study), set, seeds)

    monkeypatch.setattr(api, "run", read_only)
    monkeypatch.setattr("icl_lab.runs.learning.CONTEXTS", 2)  # no model learns in one step
    for command in commands:
        command, _, target = command.partition(" > ")
        arguments = shlex.split(command, comments=True)
        if arguments[0] == "train":
            arguments += ["--set", "train.steps=1", "--set", "train.validation_contexts=2"]
        code, output, messages = icl(*arguments)
        assert code == 0, messages
        if target:
            Path(target).write_text(output)


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/python.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(re.sub(r'("steps"|"contexts"): \d+', r"\1: 2", code), {})
    assert "ceiling" in capsys.readouterr().out
    assert (tmp_path / "error.png").exists()


def test_every_link_leads_to_a_file():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
