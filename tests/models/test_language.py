"""The real SmolLM2-135M, against Hugging Face's own plain passes."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers

import icl_lab

NAME = "HuggingFaceTB/SmolLM2-135M"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def plain():
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(NAME)


@pytest.mark.parametrize(
    ("x", "y", "context"),
    [([], [], ""), ([[0.531, -1.2], [-2, 0]], [1, 0], "0.53, -1.20 -> 1\n-2.00, 0.00 -> 0\n")],
)
def test_a_class_is_the_odds_of_the_two_whole_texts(plain, x, y, context):
    model, tokenizer = plain

    def log_chance(text):
        tokens = tokenizer(text, return_tensors="pt")["input_ids"]
        return -float(model(tokens, labels=tokens).loss) * (tokens.shape[1] - 1)

    expected = [
        log_chance(f"{context}{query} -> 1") - log_chance(f"{context}{query} -> 0")
        for query in ("0.50, 1.00", "-12.25, -3.00")
    ]
    answers = icl_lab.load(f"hf:{NAME}").predict(x, y, [[0.5, 1], [-12.25, -3]])
    assert answers.logits.tolist() == pytest.approx(expected, abs=1e-3)


def test_arithmetic_is_the_line_that_it_generates(plain, icl):
    model, tokenizer = plain
    text = "12, 7 -> 12\n45, 3 -> 45\n81, 9 -> 81\n36, 2 ->"
    tokens = model.generate(**tokenizer(text, return_tensors="pt"), max_new_tokens=6)
    expected = int(tokenizer.decode(tokens[0]).removeprefix(text).splitlines()[0])
    prompt = {"x": [[12, 7], [45, 3], [81, 9]], "y": [12, 45, 81], "queries": [[36, 2]]}
    Path("p.jsonl").write_text(json.dumps(prompt))
    assert json.loads(icl("predict", f"hf:{NAME}", "p.jsonl")[1]) == {"predictions": [expected]}


def test_it_takes_the_same_test_as_a_small_model(icl, tiny_keys):
    analysis = {"kind": "accuracy", "families": ["LC"], "contexts": 2, "queries": 2}
    study = {"base": tiny_keys, "analyses": [analysis | {"references": [f"hf:{NAME}"]}]}
    Path("study.yaml").write_text(json.dumps(study))
    code, _, messages = icl("run", "study.yaml", "--out", "too-long", "--set", "data.points=900")
    assert (code, "too long" in messages) == (2, True)
    assert icl("run", "study.yaml", "--out", "out")[0] == 0
    results = pd.read_csv("out/results.csv").query("experiment == metric == 'accuracy'")
    assert dict(zip(results["predictor"], results["n"], strict=True)) == {
        "base": 2,
        f"hf:{NAME}": 2,
    }


@pytest.fixture
def served(monkeypatch, tmp_path):
    """The same model behind `transformers serve`, on loopback."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
    monkeypatch.setenv("NO_PROXY", ",".join(["127.0.0.1", os.environ.get("NO_PROXY", "")]))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # after the server has found its model
        try:
            assert any("Uvicorn running" in line for line in server.stderr)
            yield
        finally:
            server.kill()


@pytest.mark.usefixtures("served")
def test_behind_a_real_server_it_gives_the_same_answers(tmp_path):
    template = {
        "example": "f({x}) = {y}\n",
        "server": {"api": "completions", "request": {"max_tokens": 6}},
    }
    (tmp_path / "t.yaml").write_text(json.dumps(template))
    there, here = (icl_lab.load(f"{kind}:{NAME}@{tmp_path}/t.yaml") for kind in ("openai", "hf"))
    for prompt in (
        ([[12, 7], [45, 3], [81, 9]], [12, 45, 81], [[36, 2], [58, 1]]),
        ([[0.5], [-1.5], [2.5], [-0.5]], [1, 0, 1, 0], [[1.5], [-2.5]]),
    ):
        assert (
            there.predict(*prompt).predictions.tolist()
            == here.predict(*prompt).predictions.tolist()
        )

    template["server"]["request"]["max_tokens"] = 2  # a space, and the first digit of 36
    (tmp_path / "t.yaml").write_text(json.dumps(template))
    with pytest.raises(icl_lab.WorkError, match="2 tokens"):
        icl_lab.load(f"openai:{NAME}@{tmp_path}/t.yaml").predict([[12, 7]], [12], [[36, 2]])
