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
    """Minify an SVG, and encode it as a URL that can stand between double quotes. Only tags are
    shortened, and never the text between them."""
    short = _TAG.sub(_short_tag, _NEEDLESS.sub("", svg))
    short = _with_classes(_with_short_ids(_without_bare_groups(short)))
    return "data:image/svg+xml," + quote(short, safe=" /=:;,'()*{}+")


def words(svg: str) -> str:
    """Return all the text that an SVG shows."""
    return html.unescape(" ".join(re.findall("<text[^>]*>([^<]*)</text>", svg)))


def _short_tag(match: re.Match[str]) -> str:
    """Shorten a tag, with its coordinates cut to a hundredth of a point."""
    tag = re.sub(r"\s+", " ", re.sub(r'^<g id="[^"]*"', "<g", match[0]))
    tag = _PLACES.sub(lambda place: re.sub(r"(\.\d\d)\d+", r"\1", place[0]), tag)
    tag = re.sub(r' transform="rotate\(-?0 [^)]*\)"', "", tag)
    tag = re.sub(r"font-family: [^;\"]*?([\w-]+)(?=[;\"])", _first_font, tag)
    tag = tag.replace(" xlink:href=", " href=")
    return tag.replace(": ", ":").replace("; ", ";").replace("'", "&apos;").replace('"', "'")


def _first_font(match: re.Match[str]) -> str:
    """Keep only the first font and the generic family. Matplotlib lists a dozen on every piece of
    text."""
    first = match[0].partition(",")[0].replace("'", "")
    return f"{first},{match[1]}" if "," in match[0] else match[0]


def _without_bare_groups(svg: str) -> str:
    """Remove the groups that have no attributes, and so change nothing in the picture."""
    is_bare: list[bool] = []

    def kept(match: re.Match[str]) -> str:
        if match[0] == "</g>":
            return "" if is_bare.pop() else match[0]
        is_bare.append(match[0] == "<g>")
        return "" if is_bare[-1] else match[0]

    return re.sub(r"<g(?: [^>]*)?(?<!/)>|</g>", kept, svg)


def _with_short_ids(svg: str) -> str:
    ids = re.findall("<[^>]* id='([^']*)'", svg)
    short = {name: f"i{number}" for number, name in enumerate(ids)}
    mention = re.compile(r"(?<=#)[\w-]+|(?<= id=')[^']*")
    return _TAG.sub(
        lambda tag: mention.sub(lambda name_match: short.get(name_match[0], name_match[0]), tag[0]),
        svg,
    )


def _with_classes(svg: str) -> str:
    """Replace inline styles by CSS classes. Matplotlib repeats a style on every mark."""
    numbers: dict[str, int] = {}

    def by_class(match: re.Match[str]) -> str:
        return f"{match[1]} class='s{numbers.setdefault(match[2], len(numbers))}'"

    svg = re.sub("(<[^>]*) style='([^']*)'", by_class, svg)
    rules = "".join(f".s{number}{{{style}}}" for style, number in numbers.items())
    return svg.replace("</svg>", f"<style>{rules}</style></svg>")
