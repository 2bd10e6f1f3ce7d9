"""One subject's scores on one test, as a file in a study's folder."""

from dataclasses import dataclass
from pathlib import Path

from icl_lab.store import files
from icl_lab.store.migrations.score_names import earlier_paths
from icl_lab.store.migrations.tables import check_scores_without_checksum
from icl_lab.store.scores import check_checksum, checksum_path
from icl_lab.store.status import score_file_name
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.plan import Member
from icl_lab.studies.subjects import Subject


@dataclass(frozen=True)
class ScoreTable:
    """Where the scores of a model or of a reference lie."""

    experiment: str
    member: Member  # the model that is tested, or that the reference stands beside
    evaluation: Evaluation
    subject: Subject
    directory: Path
    is_reference: bool = False

    @property
    def name(self) -> str:
        """The file's name, which is the cache's one rule: it hashes the analysis, its suites and
        the subject. So runs share a table just where all three agree, and no table is ever
        stale."""
        return score_file_name(self.prefix, self.evaluation.key, self.subject.key)

    @property
    def prefix(self) -> str:
        return f"{self.evaluation.analysis.kind}-{self.subject.kind}"

    @property
    def path(self) -> Path:
        """The file that has the scores or, if there is none yet, that will have them."""
        path = files.plain_or_compressed(self.directory / self.name)
        if path.exists():
            return path
        return next(
            earlier_paths(self.evaluation, self.subject, self.member.config, self.directory), path
        )

    def exists(self) -> bool:
        return self.path.exists()

    def check_intact(self) -> None:
        """Raise DamagedError unless the file is as it was written."""
        if checksum_path(path := self.path).exists():
            check_checksum(path)
        else:
            check_scores_without_checksum(path, self.evaluation.analysis.contexts)
