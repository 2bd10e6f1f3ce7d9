"""The one glossary. A report explains each term where it first uses it, and the manual has all."""

import html
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from icl_lab.config.files import read_source


class Term(NamedTuple):
    """An entry of the glossary."""

    name: str
    means: str
    written: str = ""  # a regular expression for its forms, if not the name and its plural
    # The term applies only in a study with one of these, such as "task markov". Elsewhere the
    # word may well be a user's name for a run. No study has "the manual".
    needs: Collection[str] = ()

    def is_in(self, words: str) -> bool:
        """Return whether `words` use this term. Case counts only for a term that is all
        capitals."""
        forms = self.written or f"{re.escape(self.name)}s?"
        flags = re.NOFLAG if self.name.isupper() else re.IGNORECASE
        return bool(re.search(rf"(?<!\w)(?:{forms})(?!\w)", words, flags))


@cache
def glossary() -> dict[str, list[Term]]:
    """Read the terms, by topic."""
    topics, _, _ = read_source(Path(__file__).with_name("glossary.yaml"))
    return {
        topic: [Term(name, **keys) for name, keys in terms.items()]
        for topic, terms in topics.items()
    }


class TermExplainer:
    """Tracks which terms a page has explained. It is handed the page's parts from top to bottom."""

    def __init__(self, subjects: set[str]) -> None:
        terms = (term for topic in glossary().values() for term in topic)
        self._left = [term for term in terms if not term.needs or subjects & set(term.needs)]

    def new_terms(self, markup: str, in_figures: Iterable[str] = ()) -> list[Term]:
        """Return the terms that first appear in this part of the page, or in the meaning of a term
        that does."""
        words = " ".join([html.unescape(re.sub("<[^>]*>", " ", markup)), *in_figures])
        appearing: list[Term] = []
        while new := [term for term in self._left if term not in appearing and term.is_in(words)]:
            appearing += new
            words = " ".join(term.means for term in new)
        appearing = [term for term in self._left if term in appearing]
        self._left = [term for term in self._left if term not in appearing]
        return appearing
