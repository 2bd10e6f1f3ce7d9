"""`openai:MODEL` against a mock server on loopback."""

import json
import math
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import icl_lab
from icl_lab.references import backoff
from icl_lab.store.scores import record_path
from icl_lab.studies import executor
from icl_lab.studies.scoring import compute_scores
from icl_lab.studies.study import Study

SUM = [[1, 2], [3, 1]], [4, 7], [[2, 2]]
KEY = "sk-mock-0123456789abcdef"
POINTS = [[0.5, -1.25], [2.5, 0.125]], [1, 0], [[-0.001, 3.5]]


def said(text, likeliest=None, finish="stop", **usage):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    if likeliest:
        top = [{"token": token, "logprob": math.log(p)} for token, p in likeliest.items()]
        places = [{"token": " ", "top_logprobs": []}, {"token": text.strip(), "top_logprobs": top}]
        choice["logprobs"] = {"content": places}
    return 200, {"choices": [choice], "usage": usage}


def prompt_of(request):
    return request["messages"][-1]["content"]


def sign_of_first(request):
    """Label 1 where the query's first number is positive."""
    return said("0" if prompt_of(request).splitlines()[-1].startswith("-") else "1")


def with_chances(request):
    label = sign_of_first(request)[1]["choices"][0]["message"]["content"]
    return said(label, {"0": 0.25, "1": 0.25} | {label: 0.75})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.last = self.path, self.headers["Authorization"]
        if (given := self.server.reply(request)) is None:
            return
        status, body = given
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.reply, self.over = [], sign_of_first, threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def never_reply(self, _):
        self.over.wait()


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with Mock() as mock:
        monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.over.set()
        mock.shutdown()


@pytest.fixture
def study(monkeypatch, blank_figures):
    """Writes a study of 4 × 3 queries. Its jobs run here, and so see this test's environment."""
    monkeypatch.setattr(executor, "worker_pool", ThreadPoolExecutor)

    def write(*references, data=None, analysis=None, file="study.yaml"):
        analysis = analysis or {"kind": "accuracy", "queries": 3}
        base = {"data": data or {"families": ["LC"], "points": 4}, "model": "none"}
        analyses = [analysis | {"contexts": 4, "references": references}]
        Path(file).write_text(json.dumps({"base": base, "analyses": analyses}))
        return "run", file, "--out", "out", "--threads", 1

    return write


def with_template(**keys):
    Path("t.yaml").write_text(json.dumps(keys))
    return "openai:m@t.yaml"


def write_prompts(count):
    lines = [{"x": [[0.5]], "y": [1], "queries": [[n - 2.5]]} for n in range(count)]
    Path("p.jsonl").write_text("\n".join(map(json.dumps, lines)))


def predictions(output):
    return [json.loads(line)["predictions"][0] for line in output.splitlines()]


def results(metric):
    return pd.read_csv("out/results.csv").query("metric == @metric").set_index("predictor")


def test_the_request_and_the_chances_of_its_labels(server):
    server.reply = lambda _: said(" 1", {"1": 0.4, " 1": 0.2, "The": 0.2, "0": 0.15})
    answers = icl_lab.load("openai:org/m@2024").predict(*POINTS)
    assert (answers.predictions.item(), answers.probabilities.item()) == (1, pytest.approx(0.8))
    (request,) = server.requests
    assert prompt_of(request) == "0.50, -1.25 -> 1\n2.50, 0.12 -> 0\n0.00, 3.50 ->"
    assert (request["model"], request["temperature"]) == ("org/m@2024", 0)
    assert server.last == ("/v1/chat/completions", f"Bearer {KEY}")


def test_a_completions_endpoint_with_keys_of_ones_own(server):
    top = {" b": math.log(0.5), " a": math.log(0.1), " c": math.log(0.2)}
    choice = {"text": " b\n1", "logprobs": {"tokens": [" b"], "top_logprobs": [top]}}
    server.reply = lambda _: (200, {"choices": [choice | {"finish_reason": "length"}]})
    Path("run.yaml").write_text("data: {families: [LC], classes: 3, dim: 1}")
    options = {"api": "completions", "request": {"temperature": None, "seed": 3}}
    model = icl_lab.load(with_template(labels=list("abc"), server=options), kind="run.yaml")
    answers = model.predict([[1]], [2], [[3]])
    assert answers.probabilities[0].tolist() == pytest.approx([1 / 8, 5 / 8, 2 / 8])
    prompt = "1.00 -> c\n3.00 ->"
    expected = {"model": "m", "prompt": prompt, "max_tokens": 24, "logprobs": 5, "seed": 3}
    assert (server.requests, server.last[0]) == ([expected], "/v1/completions")


@pytest.mark.parametrize("likeliest", [None, {"1": 0.9, "The": 0.1}])
def test_a_chance_that_is_not_given_is_not_made_up(server, likeliest, capsys):
    server.reply = lambda _: said("1", likeliest)
    answers = icl_lab.load("openai:m").predict(*POINTS)
    assert answers.predictions.item() == 1
    assert answers.probabilities.isnan().all()
    assert "undefined" in capsys.readouterr().err


def test_a_first_digit_is_not_taken_for_a_labels_chance(server):
    server.reply = lambda _: said("1", {str(n): 1 / 11 for n in range(11)})
    Path("run.yaml").write_text("data: {families: [LC], classes: 11, dim: 2}")
    assert icl_lab.load("openai:m", kind="run.yaml").predict(*POINTS).probabilities.isnan().all()


def test_a_server_that_refuses_logprobs_is_asked_without(server):
    server.reply = lambda r: (400, {"error": "unknown field"}) if "logprobs" in r else said("1")
    name = with_template(server={"concurrency": 1})
    answers = icl_lab.load(name).predict([], [], [[0.5], [1.5], [2.5]])
    assert answers.predictions.tolist() == [1, 1, 1]
    assert ["logprobs" in request for request in server.requests] == [True, False, False, False]


@pytest.mark.parametrize(
    ("kind", "text", "finish", "answer"),
    [
        ("functions", "\n1.\n", "stop", 1),
        ("functions", "0\n\nBecause", "length", 0),
        ("functions", "10", "stop", None),
        ("functions", "1.5", "stop", None),
        ("functions", "1 or 0", "stop", None),
        ("functions", "The answer is 1", "stop", None),
        ("functions", None, "stop", None),
        ("arithmetic", "−12", "stop", -12),
        ("arithmetic", "12\n13", "length", 12),
        ("arithmetic", "12 + 5 = 17", "stop", None),
        ("arithmetic", "12,180", "stop", 12180),
        ("arithmetic", "12,18", "stop", None),
        ("arithmetic", "6.0", "stop", 6),
        ("arithmetic", "6.05", "stop", None),
        ("arithmetic", "**6**", "stop", 6),
        ("arithmetic", "$\\boxed{6}$", "stop", 6),
        ("arithmetic", "<think>\n7\n</think>\n\n6", "stop", 6),
        ("arithmetic", "7\nNo, less.</think>6", "stop", 6),
        ("arithmetic", "<think>\n7\n", "stop", None),
        ("functions", "1.0", "stop", 1),
        ("functions", "1", "length", 1),
        ("regression", "1,234", "stop", None),
        ("regression", "1,234.5", "stop", 1234.5),
        ("regression", "-.5e1", "stop", -5),
        ("regression", "1e999", "stop", None),
        ("regression", "nan", "stop", None),
    ],
)
def test_only_a_plain_answer_counts(server, kind, text, finish, answer):
    server.reply = lambda _: said(text, text and {"0": 0.5, "1": 0.5}, finish)
    answers = icl_lab.load("openai:m", kind=kind).predict([[1, 2]], [1], [[3, 4]])
    if answer is None:
        assert answers.predictions.isnan().all()
        assert answers.logits is None or answers.logits.isnan().all()
    else:
        assert answers.predictions.item() == answer


def test_tokens_are_asked_one_by_one_and_never_shown_their_future(server, icl):
    replies = {"0": "1 0 0", "0 1": "0 or 1", "0 1 1": "0"}
    server.reply = lambda request: said(replies[prompt_of(request)])
    Path("p.jsonl").write_text('{"tokens": [0, 1, 1]}')
    assert "--kind RUN.yaml" in icl("predict", "openai:m", "p.jsonl")[2]
    code, output, messages = icl("predict", "openai:m", "p.jsonl", "--kind", "markov")
    assert (code, json.loads(output)["predictions"]) == (0, [1, None, 0])
    assert "1 of 3 queries" in messages


def test_whole_labels_past_1_are_not_guessed_to_be_real_numbers(server):
    with pytest.raises(icl_lab.InputError, match="--kind"):
        icl_lab.load("openai:m").predict([[0.5]], [2], [[1.5]])
    server.reply = lambda _: said("0.25")
    assert icl_lab.load("openai:m").predict([[0.5]], [2.5], [[1.5]]).predictions == 0.25


def test_a_files_lines_are_sent_several_at_a_time_and_answered_in_order(server, icl):
    together = threading.Barrier(4, timeout=60)  # it breaks unless four are open at once
    server.reply = lambda request: (together.wait(), sign_of_first(request))[1]
    write_prompts(8)
    name = with_template(server={"concurrency": 4, "retries": 0})
    assert predictions(icl("predict", name, "p.jsonl")[1]) == [0, 0, 0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_failure_is_tried_again(server, status):
    server.reply = lambda _: (status, {}) if len(server.requests) < 4 else said("1")
    assert icl_lab.load("openai:m").predict(*POINTS).predictions.item() == 1
    assert len(server.requests) == 4


FAILURES = {
    "answered 429": (429, {"error": {"message": f"slow down, {KEY}"}}),
    "answered 500": (500, f"bad header: Bearer {KEY}"),
    "refused the key": (401, {"error": {"message": f"wrong key {KEY[:10]}***"}}),
    "no completion: <html>": (200, f"<html>{KEY}</html>"),
    'no completion: {"choices": []}': (200, {"choices": []}),
    "finish_reason abort": said("1", finish="abort"),
    "finish_reason error": said(None, finish="error"),
    "finish_reason content_filter": said("1", finish="content_filter"),
    "failed: overloaded": (200, {"error": "overloaded"}),
    "cut a reply short": said("", finish="length"),
    "cannot be reached": None,
    "no reply within": None,
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_loses_no_answer_and_shows_no_key(server, icl, cause):
    is_slow = cause == "no reply within"
    fail = server.never_reply if is_slow else lambda _: FAILURES[cause]
    answered = 0 if is_slow else 5
    server.reply = lambda r: with_chances(r) if len(server.requests) <= answered else fail(r)
    write_prompts(8)
    name = with_template(
        server={"concurrency": 1, "retries": 0, "timeout": 0.05 if is_slow else 60}
    )
    code, output, messages = icl("predict", name, "p.jsonl")
    assert (code, output, cause in messages, KEY[:10] in messages) == (1, "", True, False)
    assert len(server.requests) <= answered + 1

    server.requests, server.reply = [], with_chances
    assert predictions(icl("predict", "openai:m", "p.jsonl")[1]) == [0, 0, 0, 1, 1, 1, 1, 1]
    assert len(server.requests) == 8 - answered


def test_a_kill_midway_loses_no_answer(server, icl):
    stuck = threading.Event()

    def reply(request):
        if len(server.requests) <= 5:
            return sign_of_first(request)
        stuck.set()
        return server.never_reply(request)

    server.reply = reply
    write_prompts(8)
    command = "predict", with_template(server={"concurrency": 1}), "p.jsonl"
    with subprocess.Popen([sys.executable, "-m", "icl_lab", *command]) as process:
        stuck.wait(120)
        process.kill()
    server.requests, server.reply = [], sign_of_first
    next(Path("cache").rglob("*.json")).write_text('{"text": "1')  # as after a power cut
    assert predictions(icl(*command)[1]) == [0, 0, 0, 1, 1, 1, 1, 1]
    assert len(server.requests) == 3 + 1


def test_a_study_keeps_answers_by_server_model_and_request_but_not_by_key(
    server, icl, study, monkeypatch
):
    def unsent(name="openai:m", **environment):
        for key, value in environment.items():
            monkeypatch.setenv(key, value)
        counted = re.search(r"(\d+) requests", icl(*study(name), "--dry-run")[1])
        return int(counted[1]) if counted else 0

    assert icl(*study("openai:m"))[0] == 0
    shutil.rmtree("out/scores")
    assert [unsent(), unsent("openai:other"), unsent(OPENAI_API_KEY="another-key")] == [0, 12, 0]
    assert unsent(with_template(server={"request": {"max_tokens": 99}})) == 0
    assert unsent(with_template(server={"system": "Answer."})) == 12
    assert unsent(OPENAI_BASE_URL=server.url + "/") == 0
    assert unsent(OPENAI_BASE_URL=server.url.replace("v1", "v2")) == 12


def test_a_finished_command_leaves_no_answer_for_the_next_model_of_that_name(server, icl):
    model = icl_lab.load("openai:m")
    Path("p.jsonl").write_text(json.dumps(dict(zip(("x", "y", "queries"), SUM, strict=True))))
    for answer in (6, 7):
        server.reply = lambda _, text=str(answer): said(text)
        assert model.predict(*SUM).predictions.item() == answer
        assert predictions(icl("predict", "openai:m", "p.jsonl")[1]) == [answer]
    assert (len(server.requests), list(Path("cache").rglob("*.json"))) == (4, [])


def test_the_answers_of_an_unfinished_command_go_to_no_other(server):
    model = icl_lab.load(with_template(server={"concurrency": 1, "retries": 0}))
    server.reply = lambda _: said("6") if len(server.requests) == 1 else (500, {})
    with pytest.raises(icl_lab.WorkError):
        model.predict(*SUM[:2], [[2, 2], [3, 3]])
    server.reply = lambda _: said("7")
    assert model.predict(*SUM[:2], [[2, 2]]).predictions.tolist() == [7]
    assert model.predict(*SUM[:2], [[2, 2], [3, 3]]).predictions.tolist() == [6, 7]


def test_a_reply_that_lacked_its_probabilities_is_asked_for_again(server):
    name, queries = with_template(server={"concurrency": 1, "retries": 0}), [[-1.5], [1.5], [2.5]]
    server.reply = lambda request: sign_of_first(request) if len(server.requests) < 3 else (500, {})
    with pytest.raises(icl_lab.WorkError):
        icl_lab.load(name).predict([], [], queries)
    server.reply = with_chances
    answers = icl_lab.load(name).predict([], [], queries)
    assert answers.probabilities.tolist() == pytest.approx([0.25, 0.75, 0.75])


def test_the_chances_are_those_after_the_thinking(server):
    def place(token, of_one):
        tops = [("0", 1 - of_one), ("1", of_one)]
        return {
            "token": token,
            "top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in tops],
        }

    places = [place("<think>", 0.1), place("1", 0.2), place("</think>", 0.3), place("1", 0.9)]
    choice = {"message": {"content": "<think>1</think>1"}, "logprobs": {"content": places}}
    server.reply = lambda _: (200, {"choices": [choice]})
    assert icl_lab.load("openai:m").predict(*POINTS).probabilities.item() == pytest.approx(0.9)


@pytest.mark.parametrize("finish", ["error", "abort"])
def test_a_reply_that_broke_off_is_asked_for_again(server, monkeypatch, finish):
    monkeypatch.setattr(backoff, "LONGEST_WAIT", 0)
    server.reply = lambda _: said("1", finish=finish) if len(server.requests) < 3 else said("12")
    assert icl_lab.load("openai:m").predict(*SUM).predictions.item() == 12


@pytest.mark.parametrize(
    "cut",
    [
        said(None, finish="length"),
        said("<think>\n6\n", finish="length"),
        said("Let me see. 6\n", finish="length"),
        said("12", finish="length"),
        said("12", finish=None, completion_tokens=24),
    ],
)
def test_a_reply_cut_short_stops_the_test_and_names_the_limit(server, cut):
    server.reply = lambda request: cut if request["max_tokens"] == 24 else said("123")
    prompt = *SUM[:2], [[n, 2] for n in range(40)]
    with pytest.raises(icl_lab.WorkError, match=r"24 tokens.*max_tokens"):
        icl_lab.load("openai:m").predict(*prompt)
    assert len(server.requests) <= 8  # those that went together
    raised = icl_lab.load(with_template(server={"request": {"max_tokens": 4000}}))
    assert raised.predict(*SUM).predictions.item() == 123


def test_a_server_that_refuses_max_tokens_is_sent_its_newer_name(server):
    refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server.reply = lambda r: (400, {"error": refusal}) if "max_tokens" in r else with_chances(r)
    assert icl_lab.load("openai:m").predict(*POINTS).probabilities.item() == pytest.approx(0.75)
    assert server.requests[-1]["max_completion_tokens"] == 24


@pytest.mark.parametrize("excess", ["cut to the window", "cut to half", "refused"])
def test_a_prompt_that_the_server_cuts_gives_no_answer(server, excess):
    def reply(request):
        tokens = len(prompt_of(request)) // 2
        if tokens <= 512:
            return said("6", prompt_tokens=tokens)
        if excess == "refused":
            return 400, {"error": "too long"}
        return said("7", prompt_tokens=258 if excess == "cut to half" else 512)

    def answer(examples):
        return model.predict([[11, 22]] * examples, [33] * examples, [[2, 4]]).predictions.item()

    server.reply, model = reply, icl_lab.load("openai:m")
    assert [answer(examples) for examples in (2, 70, 60)] == [6, 6, 6]
    for examples in (79, 300):  # of 13 characters each
        with pytest.raises(icl_lab.WorkError, match="too long"):
            answer(examples)
    assert not list(Path("cache").rglob("*.json"))


def test_checking_for_cut_prompts_takes_few_requests(server):
    server.reply = lambda request: said("6", prompt_tokens=len(prompt_of(request)))
    icl_lab.load("openai:m").predict([[11, 22]] * 30, [33] * 30, [[n, 4] for n in range(20)])
    assert len(server.requests) == 20 + 1


def test_a_rate_limit_slows_a_test_and_does_not_stop_it(server):
    lock, free_at = threading.Lock(), [0.0]

    def reply(request):
        with lock:
            if (now := time.monotonic()) < free_at[0]:
                return 429, {}
            free_at[0] = now + 0.02
        return said(prompt_of(request).splitlines()[-1].partition(",")[0])

    server.reply = reply
    answers = icl_lab.load("openai:m").predict(*SUM[:2], [[n, 4] for n in range(30)])
    assert answers.predictions.tolist() == list(range(30))


def test_a_rate_limit_is_given_up_on_only_when_nothing_succeeds(server, monkeypatch):
    monkeypatch.setattr(backoff, "LONGEST_WAIT", 0)
    server.reply = lambda _: (429, {}) if len(server.requests) < 30 else said("6")
    assert icl_lab.load("openai:m").predict(*SUM).predictions.item() == 6
    monkeypatch.setattr(backoff, "SECONDS_PER_RETRY", 0)
    server.reply = lambda _: (429, {})
    with pytest.raises(icl_lab.WorkError, match="429"):
        icl_lab.load("openai:m").predict(*SUM)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1, 1e-3), (1e-4, 1), (1e-15, 1e-15)])
def test_small_numbers_reach_the_model(server, x_scale, y_scale):
    def least_squares(request):
        *examples, query = (re.split(",|->", line) for line in prompt_of(request).splitlines())
        rows = np.array(examples, dtype=float)
        weights = np.linalg.lstsq(rows[:, :2], rows[:, 2], rcond=None)[0]
        return said(f"{np.array(query[:2], dtype=float) @ weights:.6e}")

    server.reply, x = least_squares, np.random.default_rng(0).normal(size=(10, 2))
    x, y = x_scale * x, y_scale * x @ [1, -2]
    answers = icl_lab.load("openai:m", kind="regression").predict(x[:8], y[:8], x[8:])
    assert answers.predictions.numpy() / y_scale == pytest.approx(y[8:] / y_scale, abs=0.03)


def test_a_study_whose_template_would_round_its_labels_away_is_refused(server, icl, study):
    data, analysis = {"kind": "regression", "scale": 0.001}, {"kind": "error"}
    code, _, messages = icl(*study(with_template(decimals=2), data=data, analysis=analysis))
    assert (code, "decimals" in messages, server.requests) == (2, True, [])


@pytest.mark.parametrize("url", ["", "127.0.0.1:1/v1", f"http://[{KEY}", f"http://a:{KEY}"])
def test_a_bad_address_is_refused_and_not_shown(monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(icl_lab.InputError, match=r"^OPENAI_BASE_URL must be an address") as error:
        icl_lab.load("openai:m")
    assert KEY not in str(error.value)


def test_a_study_counts_its_requests_goes_on_after_a_failure_and_keeps_no_secret(
    server, icl, study, monkeypatch
):
    url = server.url.replace("//", "//user:pass-word@") + f"/{KEY}"
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    command = study(with_template(server={"concurrency": 1, "retries": 0}), "majority")
    shown = [icl(*command, "--dry-run")]
    assert "\n12 requests" in shown[-1][1]
    assert (server.requests, Path("out").exists()) == ([], False)

    server.reply = lambda _: said(f"1\n{KEY}") if len(server.requests) <= 5 else (500, url)
    shown += [icl(*command), icl(*command, "--dry-run")]
    assert (shown[-2][0], "\n7 requests" in shown[-1][1]) == (1, True)
    server.requests, server.reply = [], lambda _: said("1")
    shown.append(icl(*command))
    assert (shown[-1][0], len(server.requests)) == (0, 7)
    assert results("accuracy")["n"].to_dict() == {"openai:m@t.yaml": 4, "majority": 4}
    assert math.isnan(results("log_loss")["value"]["openai:m@t.yaml"])

    stored = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert not re.search(f"{KEY}|pass-word", stored.decode("latin-1") + str(shown))

    before = Path("out/results.csv").read_text()
    Path("t.yaml").unlink()
    monkeypatch.setenv("OPENAI_BASE_URL", "")  # which is refused wherever it is read
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setitem(sys.modules, "openai", None)
    assert icl("report", "out")[0] == 0
    assert Path("out/results.csv").read_text() == before


def test_two_wordings_side_by_side_and_an_edit_of_one(server, icl, study):
    def add(request):
        """Knows that z = a + b, but only answers a question."""
        asked = re.search(r"What of (\d) and (\d)\?$", prompt_of(request))
        return said(str(int(asked[1]) + int(asked[2])) if asked else "Hello!")

    server.reply = add
    Path("sub").mkdir()
    Path("sub/ask.yaml").write_text('query: "What of {x1} and {x2}?"')
    data = {"kind": "arithmetic", "digits": 1, "coefficients": [[1], [1]]}
    names = "openai:m", "openai:m@ask.yaml"
    command = study(*names, data=data, analysis={"kind": "exact_match"}, file="sub/study.yaml")
    assert icl(*command)[0] == 0
    assert results("accuracy")["value"].to_dict() == dict(zip(names, (0, 1), strict=True))
    assert results("accuracy")["flag"].notna().tolist() == [True, False]
    assert results("unanswered")["value"].to_dict() == {"openai:m": 1}

    server.requests.clear()
    Path("sub/ask.yaml").write_text('query: "And {x1} with {x2}?"')
    assert icl(*command)[0] == 0
    assert results("accuracy")["value"].tolist() == [0, 0]
    assert len(server.requests) == 4


def test_a_language_models_scores_from_an_earlier_release_are_made_afresh(server, icl, study):
    command = study("openai:m", "majority")
    assert icl(*command)[0] == 0
    for scores in Study.open(Path("out")).score_tables:
        record_path(scores.path).unlink()  # which no earlier release wrote
    for _ in range(2):
        assert icl(*command)[0] == 0
        (set_aside,) = Path("out/outdated").rglob("*.csv")
        assert set_aside.name.startswith("accuracy-outside")
        assert results("accuracy")["n"]["openai:m"] == 4


def test_a_job_refuses_another_server_than_its_studys(server, icl, study, monkeypatch):
    assert icl(*study("openai:m"))[0] == 0
    (scores,) = Study.open(Path("out")).reference_scores("accuracy")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("v1", "v2"))
    with pytest.raises(icl_lab.InputError, match="OPENAI_BASE_URL"):
        compute_scores(scores)


def test_without_the_extra_a_study_is_refused_before_any_work(icl, study, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    code, _, messages = icl(*study("openai:m"))
    assert (code, "openai extra" in messages, Path("out").exists()) == (2, True, False)
    assert "12 requests" in icl(*study("openai:m"), "--dry-run")[1]


def test_prose_is_flagged_where_wrong_answers_are_sorted(server, icl, study):
    server.reply = lambda _: said("Hello!")
    test = {"coefficients": [[5], [1]]}
    data = {"kind": "arithmetic", "digits": 1, "coefficients": [[1, 2], [1]], "test": test}
    code, _, messages = icl(*study("openai:m", data=data, analysis={"kind": "mistakes"}))
    assert (code, results("unanswered")["value"].tolist()) == (0, [1])
    assert "openai:m left up to 100%" in messages
    assert "openai:m left up to 100%" in Path("out/report.html").read_text()


def test_a_report_says_why_a_score_that_needs_probabilities_is_missing(server, icl, study):
    server.reply = lambda _: said("1")
    data, analysis = {"kind": "markov", "length": 4}, {"kind": "context_length"}
    assert icl(*study("openai:m", "uniform", data=data, analysis=analysis))[0] == 0
    page = Path("out/report.html").read_text()
    assert "openai:m has an undefined KL divergence" in page
    assert 'id="training"' not in page
