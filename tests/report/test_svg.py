import io
from urllib.parse import unquote
from xml.etree import ElementTree

from matplotlib import rc_context
from matplotlib.figure import Figure

from icl_lab.report import svg
from icl_lab.report.figures.style import settings

TITLE = "<g> style='a: b' id='c' #1.23456"


def test_a_shortened_figure_keeps_its_marks_its_colours_and_its_text():
    buffer = io.StringIO()
    with rc_context(settings()):
        figure = Figure()
        axes = figure.subplots()
        axes.plot(range(50), "o-", color="#123456")
        axes.set_title(TITLE)
        figure.savefig(buffer, format="svg")
    url = svg.data_url(buffer.getvalue())
    assert len(url) < 0.5 * len(buffer.getvalue())
    assert '"' not in url

    long = ElementTree.fromstring(buffer.getvalue())
    short = ElementTree.fromstring(unquote(url.partition(",")[2]))
    for tag in ("path", "use", "text"):
        assert len(short.findall(f".//{{*}}{tag}")) == len(long.findall(f".//{{*}}{tag}"))
    assert TITLE in [text.text for text in short.findall(".//{*}text")]
    ids = {f"#{one.get('id')}" for one in short.iter()}
    marks = short.findall(".//{*}use")
    assert {mark.get("href") for mark in marks} <= ids
    assert f".{marks[-1].get('class')}{{fill:#123456" in short[-1].text
