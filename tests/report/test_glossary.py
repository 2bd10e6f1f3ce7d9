from icl_lab.report.glossary import TermExplainer, glossary


def names(terms):
    return [term.name for term in terms]


def test_a_term_is_explained_once_with_those_in_its_meaning():
    explainer = TermExplainer({"task functions"})
    assert names(explainer.new_terms('<p class="seed">Two queries on LC</p>')) == [
        "context",
        "query",
        "LC",
    ]
    assert names(explainer.new_terms("LC again", ["in a figure: CC"])) == ["CC"]


def test_a_word_that_may_name_a_users_run_is_a_term_only_in_its_own_task():
    assert not TermExplainer({"task markov"}).new_terms("vanilla")
    assert "vanilla" in names(TermExplainer({"task functions"}).new_terms("vanilla"))


def test_percentage_points_are_not_examples():
    assert names(TermExplainer(set()).new_terms("3 percentage points")) == ["percentage point"]


def test_no_term_has_two_meanings():
    everything = names(term for topic in glossary().values() for term in topic)
    assert len(set(everything)) == len(everything)
