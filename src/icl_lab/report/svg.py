"""A figure as a short data URL, so that a page with fifty of them stays small."""

import html
import re
from urllib.parse import quote

_NEEDLESS = re.compile(
    r"<\?xml.*?\?>|<!DOCTYPE.*?>|<metadata>.*?</metadata>|<!--.*?-->|(?<=>)\s*\n\s*(?=<)", re.DOTALL
)
_TAG = re.compile("<[^>]*>")
_PLACES = re.compile(r' (?:d|x|y)="[^"]*"|(?:rotate|translate)\([^)]*\)')


def data_url(svg: str) -> str:
    """To stand between double quotes. Only tags are shortened, and never the text between them."""
    short = _TAG.sub(_short_tag, _NEEDLESS.sub("", svg))
    short = _with_classes(_with_short_ids(_without_bare_groups(short)))
    return "data:image/svg+xml," + quote(short, safe=" /=:;,'()*{}+")


def words(svg: str) -> str:
    return html.unescape(" ".join(re.findall("<text[^>]*>([^<]*)</text>", svg)))


def _short_tag(found: re.Match[str]) -> str:
    """With places to a hundredth of a point."""
    tag = re.sub(r"\s+", " ", re.sub(r'^<g id="[^"]*"', "<g", found[0]))
    tag = _PLACES.sub(lambda place: re.sub(r"(\.\d\d)\d+", r"\1", place[0]), tag)
    tag = re.sub(r' transform="rotate\(-?0 [^)]*\)"', "", tag)
    tag = re.sub(r"font-family: [^;\"]*?([\w-]+)(?=[;\"])", _first_font, tag)
    tag = tag.replace(" xlink:href=", " href=")
    return tag.replace(": ", ":").replace("; ", ";").replace("'", "&apos;").replace('"', "'")


def _first_font(found: re.Match[str]) -> str:
    """And the generic family. Matplotlib lists a dozen on every piece of text."""
    first = found[0].partition(",")[0].replace("'", "")
    return f"{first},{found[1]}" if "," in found[0] else found[0]


def _without_bare_groups(svg: str) -> str:
    """A group that has no attributes changes nothing in the picture."""
    is_bare: list[bool] = []

    def kept(found: re.Match[str]) -> str:
        if found[0] == "</g>":
            return "" if is_bare.pop() else found[0]
        is_bare.append(found[0] == "<g>")
        return "" if is_bare[-1] else found[0]

    return re.sub(r"<g(?: [^>]*)?(?<!/)>|</g>", kept, svg)


def _with_short_ids(svg: str) -> str:
    ids = re.findall("<[^>]* id='([^']*)'", svg)
    short = {name: f"i{number}" for number, name in enumerate(ids)}
    mention = re.compile(r"(?<=#)[\w-]+|(?<= id=')[^']*")
    return _TAG.sub(lambda tag: mention.sub(lambda one: short.get(one[0], one[0]), tag[0]), svg)


def _with_classes(svg: str) -> str:
    """Each style is written once. Matplotlib repeats it on every mark."""
    numbers: dict[str, int] = {}

    def by_class(found: re.Match[str]) -> str:
        return f"{found[1]} class='s{numbers.setdefault(found[2], len(numbers))}'"

    svg = re.sub("(<[^>]*) style='([^']*)'", by_class, svg)
    rules = "".join(f".s{number}{{{style}}}" for style, number in numbers.items())
    return svg.replace("</svg>", f"<style>{rules}</style></svg>")
