"""Every kind of file reads the same, however it was saved."""

import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from icl_lab.config.files import read_yaml
from icl_lab.config.text import read_lines
from icl_lab.core import jsonl
from icl_lab.errors import InputError
from icl_lab.models.template import read_template
from icl_lab.studies.published import read_published

BOM = "\N{BYTE ORDER MARK}"
WAYS_TO_SAVE = pytest.mark.parametrize(
    ("mark", "encoding", "line_end"),
    [
        ("", "utf-8", "\r"),
        (BOM, "utf-8", "\r\n"),
        (BOM, "utf-16-le", "\r\n"),  # PowerShell's `>`
        (BOM, "utf-16-be", "\n"),
    ],
)
LINE = '{"note": "café", "x": [[1], [2]], "y": [1.5, 3], "queries": [[4]]}'


@WAYS_TO_SAVE
def test_each_kind_of_file_reads_as_a_clean_one(icl, tmp_path, mark, encoding, line_end):
    def saved(text):
        (tmp_path / "file").write_bytes((mark + text.replace("\n", line_end)).encode(encoding))
        return tmp_path / "file"

    assert read_yaml(saved("a: 上\n\nb: |\n  é\n  µ\n")) == {"a": "上", "b": "é\nµ\n"}
    assert read_template(saved("labels: [sí, no]\n")).labels == ("sí", "no")
    assert read_published(saved("paper_cell,value\né,0.5\n")) == {"é": 0.5}
    code, out, _ = icl("predict", "least_squares", saved(f"{LINE}\n \n{LINE}"))
    answers = [json.loads(line)["predictions"] for line in out.splitlines()]
    assert (code, answers) == (0, [pytest.approx([6])] * 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_pipe_gives_each_line_before_the_next_is_written(encoding):
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb") as source,
        ThreadPoolExecutor(1) as pool,
        os.fdopen(writing, "wb", buffering=0) as sink,
    ):
        sink.write("上é\r\n".encode(encoding))
        assert pool.submit(next, read_lines(source, 10)).result(timeout=30) == "上é"


def test_lines_are_whole_wherever_the_chunks_end():
    class ByteByByte(io.BytesIO):
        def read1(self):
            return self.read(1)

    content = "a😀\r\n\r\nb\u2028c\rd".encode("utf-16")
    assert list(read_lines(ByteByByte(content), 3)) == ["a😀", "", "b\u2028c", "d"]


def test_an_endless_line_is_refused_at_the_limit():
    class Endless(io.BytesIO):
        def read1(self):
            return b"1, " * 10_000

    with pytest.raises(InputError, match="line 1: longer than"):
        next(jsonl.numbered_lines(Endless()))


def test_a_code_page_is_refused_only_in_text_that_is_used(tmp_path):
    def saved(text, encoding="cp1252"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return tmp_path / "file"

    assert read_yaml(saved("a: 1  # größer")) == {"a": 1}
    assert read_published(saved("paper_cell;value;note\na;0,5;größer")) == {"a": 0.5}
    for read, text in ((read_yaml, "a: 1\nb: größer"), (read_published, "paper_cell,value\nö,1")):
        with pytest.raises(InputError, match="line 2: not UTF-8"):
            read(saved(text))
        with pytest.raises(InputError, match="not UTF-8"):
            read(saved(text, "utf-16-le"))


@pytest.mark.parametrize("text", ["a: 1\nb:\xa02\nc: 3", "a:\n\xa0\xa0b: 2", "a:\n-\xa0b"])
def test_a_no_break_space_in_the_layout_of_yaml_is_named(tmp_path, text):
    (path := tmp_path / "run.yaml").write_bytes(text.encode())
    with pytest.raises(InputError, match="line 2: a no-break space"):
        read_yaml(path)


def test_a_tab_in_the_layout_of_yaml_is_named(tmp_path):
    (path := tmp_path / "run.yaml").write_text("train:\n\tsteps: 5")
    with pytest.raises(InputError, match=r"line 2: .*a tab"):
        read_yaml(path)


def test_keys_of_another_kind_of_task_name_that_kind(icl):
    Path("run.yaml").write_text("data: {states: 3, order: 2}")
    assert "add kind: markov" in icl("sample", "run.yaml", "--count", 1)[2]


def test_an_empty_file_of_prompts_is_mentioned(icl):
    Path("p.jsonl").write_text("\n")
    code, output, messages = icl("predict", "knn", "p.jsonl")
    assert (code, output, "no prompts" in messages) == (0, "", True)
