from collections import Counter

import pytest

from icl_lab.models.stack import MIXERS
from icl_lab.papers import study_file
from icl_lab.studies.study_file import read_study


@pytest.mark.slow
def test_every_mixer_meets_every_task_at_three_rates_and_one_size_beside_a_ceiling():
    plan = read_study(study_file("architectures", "cpu"))
    members = plan.members
    found = Counter((one.config.data.label, *one.config.model.mixer) for one in members)
    assert set(found.values()) == {3}
    assert Counter(mixer for _, mixer in found) == dict.fromkeys(MIXERS.built_ins, 4) | {
        "linear": 5
    }
    assert all(31_500 < one.config.sizes().parameters < 32_500 for one in members)
    beside = (found for name in plan.analyses for found in plan.references_in(name))
    with_ceiling = {member.name for member, reference, _ in beside if reference.name == "ceiling"}
    assert with_ceiling == {one.name for one in members}
