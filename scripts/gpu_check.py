"""Run the CUDA tests and the GPU's benchmark: python scripts/gpu_check.py [--out FILE.csv]

Each part has a process and a time limit of its own, so that one failure costs no other result. The
file has a row for each test and each measure. With --device cpu --tiny, this tries itself out.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import pandas as pd

from icl_lab.bench import seeds, step_rows, steps
from icl_lab.bench.rows import Row
from icl_lab.errors import InputError
from icl_lab.training.hardware import Hardware

ROOT = Path(__file__).parent.parent
CUDA_TESTS = ["tests/training", "tests/runs/test_run.py", "-k", "cuda", "--numprocesses", "4"]
SECONDS = {"tests": 130, "steps": 170, "seeds": 150}  # under 8 minutes in all
TINY_RUN = {"data": {"points": 5}, "model": {"width": 8, "layers": 1}}

Result = dict[str, object]


def check(options: argparse.Namespace) -> bool:
    """Run every part, write the file after each, and return whether all went well."""
    hardware, results = Hardware.choose(options.device), list[Result]()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    for part in SECONDS:
        for result in run_tests(options) if part == "tests" else run_benchmark(part, options):
            print(*(value for value in result.values() if value == value), sep="  ", flush=True)
            results.append({"processor": hardware.processor, "part": part} | result)
        table = pd.DataFrame(results, columns=["processor", "part", "outcome", *Row._fields])
        table.to_csv(options.out, index=False)
    print(f"Results: {options.out}")
    return all(result["outcome"] != "failed" for result in results)


def run_tests(options: argparse.Namespace) -> Iterator[Result]:
    with TemporaryDirectory() as folder:
        report = Path(folder, "tests.xml")
        tests = ["tests/training/test_cuda_graph.py"] if options.tiny else CUDA_TESTS
        _, failure = attempt("tests", "-m", "pytest", *tests, f"--junitxml={report}")
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            fault = next((one for one in case if one.tag in ("failure", "error", "skipped")), None)
            outcome = (
                "passed" if fault is None else "skipped" if fault.tag == "skipped" else "failed"
            )
            note = "" if fault is None else fault.get("message")
            yield {"outcome": outcome, "measure": case.get("name"), "note": note}
    yield from failure


def run_benchmark(part: str, options: argparse.Namespace) -> Iterator[Result]:
    flags = ["--device", options.device, *["--tiny"] * options.tiny]
    output, failure = attempt(part, __file__, "--part", part, *flags)
    rows = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
    yield from ({"outcome": "measured"} | row for row in rows)
    yield from failure


def attempt(part: str, *arguments: str) -> tuple[str, list[Result]]:
    """Run Python within the part's time. Return its output, and a result if it failed."""
    try:
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, timeout=SECONDS[part])
        output, cause = done.stdout, (done.stderr or done.stdout).decode()[-1000:]
        if done.returncode == 0:
            return output.decode(), []
    except subprocess.TimeoutExpired as late:
        output, cause = late.stdout or b"", f"stopped after {SECONDS[part]} s"
    return output.decode(), [{"outcome": "failed", "measure": part, "note": cause}]


def print_rows(options: argparse.Namespace) -> None:
    hardware = Hardware.choose(options.device)
    if options.part == "seeds":
        rows = [seeds.compare(hardware, 2, 3)] if options.tiny else seeds.rows(hardware)
    elif options.tiny:
        steps.TURNS = 1
        rows = step_rows.rows(hardware, {"a tiny run": TINY_RUN})
    else:
        rows = step_rows.rows(hardware)
    for row in rows:
        print(json.dumps(row._asdict()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "out/gpu.csv")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--part", help=argparse.SUPPRESS)
    options = parser.parse_args()
    try:
        sys.exit(print_rows(options) if options.part else not check(options))
    except InputError as error:
        sys.exit(str(error))
