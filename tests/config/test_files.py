import pytest
from hypothesis import given
from hypothesis import strategies as st

from icl_lab.config.files import MAX_BYTES, parse_yaml, read_yaml, to_yaml
from icl_lab.config.overrides import assign, flatten, parse_assignments
from icl_lab.errors import InputError


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3e-3", 0.003),
        ("1E5", 1e5),
        ("010", 10),
        ("300_000", 300000),
        ("no", "no"),
        ("1:30", "1:30"),
    ],
)
def test_scalars_read_as_they_look(text, value):
    assert parse_yaml(f"key: {text}") == {"key": value}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "run.yaml").write_bytes("\r\na: é\r\n\r\nb: 2\r\n".encode(encoding))
    assert read_yaml(path) == {"a": "é", "b": 2}


BOMB = "a0: &a0 [0, 0]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"seed: 1\nSeed: 2", "line 2: the key 'Seed' is repeated"),
        (b"a:\n\tb: 1", "line 2: not valid YAML"),
        (b"a: \xe9", "not UTF-8"),
        (b"- 1", "expected keys with values"),
        (b"a: " + b"[" * 5000, "nested more than"),
        (b"a: &a [*a]", "inside its own anchor"),
        (BOMB.encode(), "with aliases expanded"),
        (b"#" * (MAX_BYTES + 1), "larger than"),
        (b"a: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    (path := tmp_path / "run.yaml").write_bytes(content)
    with pytest.raises(InputError, match=f"run.yaml: .*{cause}"):
        read_yaml(path)


@given(
    st.none()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("01e.-no")
)
def test_what_is_written_reads_back(value):
    assert parse_yaml(to_yaml({"key": value})) == {"key": value}


def test_assignments_reach_into_sections_in_any_case_and_leave_the_rest():
    base = {"Train": {"steps": 1, "lr": 2}}
    changed = assign(base, parse_assignments(["train.STEPS=5", "data.families=[LC, R]"]))
    assert flatten(changed) == {"Train.steps": 5, "Train.lr": 2, "data.families": ["LC", "R"]}
    assert base == {"Train": {"steps": 1, "lr": 2}}
