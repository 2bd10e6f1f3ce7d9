import pandas as pd
import pytest

from icl_lab.papers import packaged_studies
from icl_lab.studies.study_file import read_study


def both(name, *folders):
    return pd.concat(pd.read_csv(folder / name) for folder in folders)


def test_smoke_judges_all_13_claims_and_only_a6_needs_no_trained_model(smoke, arithmetic_smoke):
    claims = both("claims.csv", arithmetic_smoke, smoke)
    expected = [f"A{number}" for number in range(1, 7)] + [f"B{number}" for number in range(1, 8)]
    assert sorted(claims["claim"].unique()) == expected
    assert not claims.duplicated(["claim", "variant"]).any()
    on_models, (a6,) = claims.query("claim != 'A6'"), claims.query("claim == 'A6'").itertuples()
    assert (set(on_models["verdict"]), set(on_models["seeds"])) == ({"inconclusive"}, {1})
    assert (a6.verdict, a6.seeds) == ("contradicted", 0)


def test_every_test_and_control_has_a_result(smoke, arithmetic_smoke):
    evidence = both("evidence.csv", smoke, arithmetic_smoke)
    assert evidence["metric"].notna().all()
    assert len(evidence) > 200


def test_the_report_opens_with_the_verdicts(smoke, in_browser):
    text = in_browser(smoke / "report.html")["text"]
    assert text.index("B7. Where two functions") < text.index("Of the paper's 92 numbers")
    assert "does not refute" in text
    assert "Models: tuned, paired, 16 wide" in text


def test_the_demo_quotes_the_papers_own_cells():
    demo, *papers = (
        read_study(packaged_studies()[f"{name}/demo"]).published
        for name in ("both", "blended", "arithmetic")
    )
    assert len(demo) > 5
    assert demo.items() <= (papers[0] | papers[1]).items()


@pytest.mark.parametrize(
    ("study", "source", "models"),
    [("blended/switch", "blended/causal", 12), ("arithmetic/tables", "arithmetic/bridge", 4)],
)
def test_a_study_tests_the_very_models_of_another(study, source, models):
    ours, theirs = (
        {member.config.id for member in read_study(packaged_studies()[name]).members}
        for name in (study, source)
    )
    assert len(ours & theirs) == models
