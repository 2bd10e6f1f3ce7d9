"""The one glossary. A report explains each term where it first uses it, and the manual has all."""

import html
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from icl_lab.config.files import read_source


class Term(NamedTuple):
    name: str
    means: str
    written: str = ""  # a regular expression for its forms, if not the name and its plural
    # It has this meaning only in a study with one of these, such as "task markov". Elsewhere the
    # word may well be a user's name for a run. No study has "the manual".
    needs: Collection[str] = ()

    def is_in(self, words: str) -> bool:
        """One that is written in capitals is found only so."""
        forms = self.written or f"{re.escape(self.name)}s?"
        flags = re.NOFLAG if self.name.isupper() else re.IGNORECASE
        return bool(re.search(rf"(?<!\w)(?:{forms})(?!\w)", words, flags))


@cache
def glossary() -> dict[str, list[Term]]:
    """By topic."""
    topics, _, _ = read_source(Path(__file__).with_name("glossary.yaml"))
    return {
        topic: [Term(name, **keys) for name, keys in terms.items()]
        for topic, terms in topics.items()
    }


class TermExplainer:
    """Is shown a page from top to bottom."""

    def __init__(self, subjects: set[str]) -> None:
        terms = (term for topic in glossary().values() for term in topic)
        self._left = [one for one in terms if not one.needs or subjects & set(one.needs)]

    def new_terms(self, markup: str, in_figures: Iterable[str] = ()) -> list[Term]:
        """Those that first appear in this part, or in the meaning of one that does."""
        words = " ".join([html.unescape(re.sub("<[^>]*>", " ", markup)), *in_figures])
        found: list[Term] = []
        while new := [term for term in self._left if term not in found and term.is_in(words)]:
            found += new
            words = " ".join(term.means for term in new)
        found = [term for term in self._left if term in found]
        self._left = [term for term in self._left if term not in found]
        return found
