"""A figure as a short data URL, so that a page with fifty of them stays small."""

import html
import re
from urllib.parse import quote

_NEEDLESS = re.compile(
    r"<\?xml.*?\?>|<!DOCTYPE.*?>|<metadata>.*?</metadata>|<!--.*?-->|(?<=>)\s*\n\s*(?=<)", re.DOTALL
)
_PLACES = re.compile(r' (?:d|x|y)="[^"]*"|(?:rotate|translate)\([^)]*\)')


def data_url(svg: str) -> str:
    """To stand between double quotes. Only tags are shortened, and never the text between them."""
    short = re.sub("<[^>]*>", _short_tag, _NEEDLESS.sub("", svg))
    return "data:image/svg+xml," + quote(short, safe=" /=:;,'()*{}+")


def words(svg: str) -> str:
    return html.unescape(" ".join(re.findall("<text[^>]*>([^<]*)</text>", svg)))


def _short_tag(found: re.Match[str]) -> str:
    """With places to a hundredth of a point."""
    tag = re.sub(r"\s+", " ", re.sub(r'^<g id="[^"]*"', "<g", found[0]))
    tag = _PLACES.sub(lambda place: re.sub(r"(\.\d\d)\d+", r"\1", place[0]), tag)
    tag = re.sub(r' transform="rotate\(-?0 [^)]*\)"', "", tag)
    tag = re.sub(r"font-family: [^;\"]*?([\w-]+)(?=[;\"])", _first_font, tag)
    return tag.replace(": ", ":").replace("; ", ";").replace("'", "&apos;").replace('"', "'")


def _first_font(found: re.Match[str]) -> str:
    """And the generic family. Matplotlib lists a dozen on every piece of text."""
    first = found[0].partition(",")[0].replace("'", "")
    return f"{first},{found[1]}" if "," in found[0] else found[0]
