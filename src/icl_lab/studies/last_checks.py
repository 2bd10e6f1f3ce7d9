"""The last checks before a study does any work. They may build a model or run a plug-in, so they
cover only the runs and tests that are left. Finished work needs no pretrained model's files."""

from icl_lab.analyses.references import UNTRAINED
from icl_lab.errors import located
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.study import Study
from icl_lab.studies.subjects import External, ModelReference, UntrainedModel

TRIAL_CONTEXTS = 2


def check_work_left(study: Study) -> None:
    """Refuse now what would otherwise fail only after training."""
    # One seed stands for all those of a run that have work left.
    untrained = {
        member.full_name: member
        for member in study.plan.models
        if study.run(member).folder.recorded_status().state != "done" and not member.source
    }
    for name, member in untrained.items():
        with located(f"run {name}"):
            member.config.check_model()
            member.config.check_training()
            study.run(member).check_parent()

    unscored = [table for table in study.score_tables if not table.exists()]
    for table in {(one.experiment, one.member.name): one for one in reversed(unscored)}.values():
        config = study.plan.tested_config(table.experiment, table.member)
        with located(f"analyses.{table.experiment}: run {table.member.name}"):
            if not config.has_model or table.evaluation.analysis.data:
                config.data.check()  # which no training does for it
            if config.has_model and not table.is_reference:
                table.evaluation.analysis.check_before_scoring(config)
                if table.member.full_name in untrained:
                    _try_other_data(table)

    for table in {one.path: one for one in unscored}.values():
        with located(f"analyses.{table.experiment}: references"):
            if isinstance(table.subject, External):
                table.subject.check_before_scoring()
            elif isinstance(table.subject, ModelReference) and untrained:
                with located(table.subject.name):
                    table.evaluation.on_first(TRIAL_CONTEXTS).score(table.subject)


def _try_other_data(table: ScoreTable) -> None:
    """Have the untrained model begin a test on an analysis's `data`. Only that shows whether a
    user's model, or a pretrained one, has room for those prompts."""
    analysis = table.evaluation.analysis
    if analysis.data and analysis.reference_choice.any_predictor:
        model = UntrainedModel(UNTRAINED, table.member.config)
        table.evaluation.on_first(TRIAL_CONTEXTS).score(model)
