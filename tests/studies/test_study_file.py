import pytest

from icl_lab.errors import InputError
from icl_lab.studies.plan import Plan
from icl_lab.studies.study_file import read_study

SIMPLEST = """
base: {data: {kind: functions, families: [LC, CC]}}
sweep: {data.regime: [vanilla, blended, noisy], seed: [0, 1, 2]}
analyses:
  - {kind: accuracy, families: [LC, CC, R]}
"""


@pytest.fixture
def plan_of(tmp_path):
    def read(text, *arguments):
        (tmp_path / "study.yaml").write_text(text)
        return read_study(tmp_path / "study.yaml", *arguments)

    return read


def labels(plan):
    return [(member.name, member.config.seed) for member in plan.members]


def test_a_sweep_makes_every_combination(plan_of):
    plan = plan_of(SIMPLEST)
    regimes = ["vanilla", "blended", "noisy"]
    assert labels(plan) == [(f"regime={regime}", seed) for regime in regimes for seed in range(3)]
    assert [member.config.data.regime for member in plan.members[::3]] == regimes
    assert Plan.parse(plan.model_dump(mode="json")) == plan


def test_set_wins_over_the_file_and_collapses_a_sweep(plan_of):
    overrides = {"data.regime": "noisy", "train.steps": 5, "analyses.*.contexts": 7}
    plan = plan_of(SIMPLEST + "set: {train.steps: 9, analyses.accuracy.contexts: 9}", overrides)
    assert {(m.config.data.regime, m.config.train.steps) for m in plan.members} == {("noisy", 5)}
    assert (len(plan.members), plan.analyses["accuracy"].contexts) == (3, 7)


def test_more_seeds_repeat_only_the_runs_named(plan_of):
    plan = plan_of(
        "sweep: {model.width: [32]}\nruns: {a: {}, b: {seed: 7}}\nrepeat: [w*, b]", {}, 2
    )
    assert labels(plan) == [("width=32", 0), ("width=32", 1), ("a", 0), ("b", 7), ("b", 8)]


def test_a_study_extends_another(plan_of, tmp_path):
    (tmp_path / "parent.yaml").write_text("base: {data: {dim: 5}}\nruns: {a: {train.steps: 3}}")
    (member,) = plan_of("extends: parent.yaml\nbase: {data: {points: 9}}").members
    assert (member.config.data.dim, member.config.data.points, member.config.train.steps) == (
        5,
        9,
        3,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("swep: {}", "did you mean 'sweep'?"),
        ("sweep: {data.regim: [noisy]}", "did you mean 'regime'?"),
        ("sweep: {data.dim: []}", "sweep.data.dim: the list is empty"),
        ("sweep: {data.dim: [2, 2]}", "listed twice"),
        ("sweep: {seed: [1, 1]}", "listed twice"),
        ("sweep: {data.noise: [0.1, 0.2]}", "data.noise would have no effect"),
        ("sweep: {" + ", ".join(f"k{i}: [1, 2, 3]" for i in range(40)) + "}", "more than 5,000"),
        ("extends: study.yaml", "circle"),
        ("analyses: [{kind: acuracy}]", "did you mean 'accuracy'?"),
        ("analyses: [{kind: accuracy, flips: [2]}]", "flips.0: should be less than or equal to 1"),
        ("analyses: [{kind: accuracy, runs: [bass]}]", "unknown run 'bass'; did you mean 'base'?"),
        ("analyses: [{kind: accuracy, references: [knn], other_assumed_noise: 0.1}]", "no effect"),
        ("analyses: [{kind: heads, top: [9]}]", "run base: top has 9"),
        ("analyses: [{kind: ambiguity, replaced: [100]}]", "contexts of 99"),
        ("analyses: [{kind: context_length, lengths: [100]}]", "contexts of 99"),
        ("base: {data.dim: 4}\nanalyses: [{kind: picture}]", "needs data.dim 3"),
        (
            "runs: {a: {}, b: {data.dim: 4}}\nanalyses: [{kind: accuracy, mix: [a, b]}]",
            "same contexts",
        ),
        ("tables: {t: {rows: {a: {where: {famly: LC}}}, columns: {b: {}}}}", "mean 'family'?"),
        (
            "tables: {t: {rows: {a: {where: {predictor: [bass]}}}, columns: {b: {}}}}",
            "mean 'base'?",
        ),
    ],
)
def test_a_wrong_study_is_refused_before_any_work(plan_of, text, message):
    with pytest.raises(InputError, match=r"study\.yaml") as refusal:
        plan_of(text)
    assert message in str(refusal.value)


def test_published_values_are_read_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "study.yaml").write_text("paper: {published: values.csv}")

    def read(text):
        (tmp_path / "values.csv").write_bytes(text.encode("utf-8-sig"))
        return read_study(tmp_path / "study.yaml").published

    assert read("Value, Paper_Cell\r\n  \r\n5e-1, a\r\n,\r\n") == {"a": 0.5}
    for rows, cause in (("a,1\na,2", "listed twice"), ("a,NaN", "finite"), ("a,n/a", "number")):
        with pytest.raises(InputError, match=cause):
            read(f"paper_cell,value\n{rows}")
