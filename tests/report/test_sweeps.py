import numpy as np
import pytest

import icl_lab


def test_a_sweep_of_two_keys_has_a_heat_map_of_its_main_result(tmp_path, blank_figures):
    base = {
        "data": {"kind": "regression", "points": 4},
        "model": {"width": 8, "layers": 1},
        "train": {"steps": 1, "batch_size": 2, "validation_contexts": 2},
    }
    study = {
        "base": base,
        "sweep": {"data.dim": [6, 2], "data.inputs": ["uniform", "normal"]},
        "runs": {"beside": {"data": {"dim": 4}}},
        "analyses": [{"kind": "reach", "contexts": 5, "angles": [0, 90], "references": []}],
    }
    results = icl_lab.run(study, tmp_path)
    axes = results.figures()["reach-phases-error"].axes[0]
    assert axes.get_title() == "linear, angle 90"
    assert [label.get_text() for label in axes.get_yticklabels()] == ["2", "6"]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["uniform", "normal"]
    errors = results.table.query("angle == 90").set_index("predictor")["value"]
    expected = [[errors[f"dim={dim} inputs={x}"] for x in ("uniform", "normal")] for dim in (2, 6)]
    assert np.array(axes.images[0].get_array()) == pytest.approx(np.array(expected))
