"""Computing a table of scores, and the record that says which code and prompts it came from."""

from torch import Tensor

from icl_lab.store.migrations.mends import MENDS
from icl_lab.store.scores import Record, write_scores
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.subjects import TrainedModel


def compute_scores(table: ScoreTable, device: str = "cpu") -> None:
    """Have the table's subject take its test, and store the scores."""
    scores = table.evaluation.score(table.subject, device)
    write_scores(table.path, scores, current_record(table, table.evaluation.fingerprint()))


def current_record(table: ScoreTable, fingerprint: Tensor) -> Record:
    """Return the record of scores that today's code gives, on prompts with that `fingerprint`."""
    run = table.subject.run.config.id if isinstance(table.subject, TrainedModel) else ""
    return Record(fingerprint, len(MENDS), run)
