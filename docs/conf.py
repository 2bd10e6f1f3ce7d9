"""Builds the Markdown pages into a site: make docs

The source folder is the repository's, so links mean the same on the site as in a checkout.
"""

import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

project, root_doc = "icl-lab", "README"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md", "docs/*.rst"]
exclude_patterns = [".*", "out", "results", "src", "tests"]
myst_heading_anchors = 4
myst_enable_extensions = ["html_image"]
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"  # they name internal types
default_role = "code"
html_theme, html_title = "furo", project
html_show_copyright = html_copy_source = False


def add_contents(_app: Sphinx, page: str, source: list[str]) -> None:
    """Turn the README's table of pages into the site's navigation."""
    if page != root_doc:
        return
    for part, links in re.findall(r"^\| ([\w ]+) \| (\[.*) \|$", source[0], re.MULTILINE):
        pages = [f"{title} <{path}>" for title, path in re.findall(r"\[(.*?)\]\((.*?)\)", links)]
        pages += ["Python API <docs/api>"] * (part == "Reference")
        source[0] += "\n".join(["\n```{toctree}", f":caption: {part}", ":hidden:", *pages, "```\n"])


def open_linked_files(
    _app: Sphinx, _page: str, _template: str, context: dict, _tree: object
) -> None:
    """Have a link to a report open it, where Sphinx would have it saved."""
    context["body"] = context.get("body", "").replace(' download=""', "")


def add_home_page(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("html-page-context", open_linked_files)
    app.connect("build-finished", add_home_page)
