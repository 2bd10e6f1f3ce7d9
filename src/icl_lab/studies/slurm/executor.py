"""Sending a study's jobs to Slurm, and sending again those that it ends early."""

import errno
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from icl_lab.errors import InputError, WorkError
from icl_lab.plugins.sending import plugins_in_memory
from icl_lab.studies.executor import Observer
from icl_lab.studies.jobs import Job, jobs_left
from icl_lab.studies.slurm.bundles import Bundle, bundled
from icl_lab.studies.slurm.cluster import SILENT_SECONDS, Cluster, check_usable
from icl_lab.studies.slurm.node import ArrayElement
from icl_lab.studies.slurm.settings import SlurmSettings
from icl_lab.studies.study import Study
from icl_lab.training.hardware import check_threads

MAX_STALLED_TRIES = 3
USUAL_WAITS = {"None", "Priority", "Resources", "JobArrayTaskLimit", "Prolog", "TimeLimit"}


@dataclass
class Slurm:
    """The executor that runs a study's jobs on a Slurm cluster."""

    settings: SlurmSettings
    cluster: Cluster
    device: str
    threads: int  # of each job
    local_threads: int = 1  # a login node is shared
    waiting: list[Bundle] = field(default_factory=list)
    # By Slurm's id, each with its log.
    sent: dict[str, tuple[Bundle, ArrayElement, Path]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    told: set[str] = field(default_factory=USUAL_WAITS.copy)
    last_busy: float | None = None  # when any of its jobs was last in the queue

    @classmethod
    def choose(cls, study: Study, device: str, threads: int | None) -> "Slurm":
        """Check that Slurm can be used, and return its executor. The device is checked on the node,
        since this machine may have none."""
        check_usable(study.folder.path)
        settings = study.plan.slurm
        own = "cuda" if settings.gpus else "cpu"
        if not re.fullmatch(f"auto|{own}", device, re.IGNORECASE):
            raise InputError(f"slurm.gpus is {settings.gpus}, so the device is {own}, not {device}")
        check_threads(threads)
        return cls(settings, Cluster(study.folder.path), own, threads or 1)

    def execute(self, study: Study, observer: Observer) -> dict[str, str]:
        """Run the study's jobs, and return the cause of each failure by the job's label. Ctrl-C
        cancels the Slurm jobs. If this process ends in any other way, they go on."""
        try:
            if earlier := self.cluster.queued():
                observer.say(f"Waiting for {len(earlier)} Slurm jobs of an earlier command")
                next(_ for _ in _polls() if not self.cluster.queued())
            self._run_to_end(jobs_left(study), observer)
        except KeyboardInterrupt:
            self.cluster.cancel()
            raise
        return self.failures

    def _run_to_end(self, jobs: Sequence[Job], observer: Observer) -> None:
        self.waiting = bundled(jobs)
        plugins, last_readable = plugins_in_memory(), time.monotonic()
        for _ in _polls():
            try:
                self._follow_queue(observer)
                self._submit(plugins, observer)
                if not self.sent and not self.waiting:
                    return
                self._show_progress(observer)
                last_readable = time.monotonic()
            except OSError as error:
                # On NFS, a file that a node has just replaced has a stale handle for a moment.
                if error.errno != errno.ESTALE or time.monotonic() - last_readable > SILENT_SECONDS:
                    raise

    def _follow_queue(self, observer: Observer) -> None:
        queued = self.cluster.queued()
        for reason in set(queued.values()) - self.told:
            observer.say(f"Slurm says of a job: {reason}")
            self.told.add(reason)
        for slurm_id, (bundle, task, log) in list(self.sent.items()):
            self._collect_ended(bundle, task, observer)
            if slurm_id in queued:
                bundle.last_queued = self.last_busy = time.monotonic()
            elif bundle.is_progress_visible():
                self._requeue(bundle, log, observer)
                del self.sent[slurm_id]  # last, so that a failed read never loses the bundle

    def _show_progress(self, observer: Observer) -> None:
        bundles = [*self.waiting, *(bundle for bundle, _, _ in self.sent.values())]
        begun: list[Job] = []
        waiting: list[Job] = []
        for job in (job for bundle in bundles for job in bundle.jobs):
            (begun if job.progress() else waiting).append(job)
        observer.running(begun, waiting)

    def _collect_ended(self, bundle: Bundle, task: ArrayElement, observer: Observer) -> None:
        failures = task.failures()
        while bundle.jobs and ((job := bundle.jobs[0]).label in failures or job.is_done()):
            self._end_first(bundle, failures.get(job.label, ""), observer)

    def _end_first(self, bundle: Bundle, error: str, observer: Observer) -> None:
        job = bundle.jobs.pop(0)
        observer.ended(job, error)
        if error:
            self.failures[job.label] = error
            bundle.jobs = [other for other in bundle.jobs if other.is_ready()]

    def _requeue(self, bundle: Bundle, log: Path, observer: Observer) -> None:
        """Queue again a bundle whose Slurm job was cancelled or ran out of time. Give up on its
        first job if that keeps stalling."""
        if not bundle.jobs:
            return
        bundle.note_attempt()
        if bundle.stalled_tries < MAX_STALLED_TRIES:
            observer.say(f"Slurm ended {bundle.jobs[0].label} early, so it is sent again")
        else:
            cause = (
                f"Slurm ended it {MAX_STALLED_TRIES} times with no progress. It may need more "
                f"slurm.time or slurm.memory, or a folder that the nodes share: see {log}"
            )
            self._end_first(bundle, cause, observer)
        if bundle.jobs:
            self.waiting.insert(0, bundle)

    def _submit(self, plugins: bytes, observer: Observer) -> None:
        room = self.settings.at_once - len(self.sent)
        chosen = self.waiting[:room]
        for has_model in (True, False):
            if not (bundles := [bundle for bundle in chosen if bundle.has_model == has_model]):
                continue
            folder, device = self.cluster.new_folder(), self.device if has_model else "cpu"
            tasks = [
                ArrayElement(
                    tuple(bundle.jobs), device, self.threads, plugins, folder / f"{index}.json"
                )
                for index, bundle in enumerate(bundles)
            ]
            options = {"cpus-per-task": self.threads} | self.settings.sbatch_options(has_model)
            options |= self.settings.warning_option() if has_model else {}
            try:
                submitted = self.cluster.submit(tasks, folder, options)
            except InputError as refusal:
                shutil.rmtree(folder)
                self._handle_refusal(refusal, observer)
                self.waiting.sort(key=bundles.__contains__)  # the others go first next time
                continue
            for (slurm_id, log), bundle, task in zip(submitted, bundles, tasks, strict=True):
                self.waiting.remove(bundle)
                self.sent[slurm_id] = bundle, task, log
                bundle.last_queued = self.last_busy = time.monotonic()
            observer.detail(
                f"Sent to Slurm: {len(tasks)} jobs, from {submitted[0][0]}, in {folder}"
            )

    def _handle_refusal(self, refusal: InputError, observer: Observer) -> None:
        """Raise Slurm's refusal of a submission, or let it be tried again. A first refusal means
        that the settings are wrong. A later one may pass, as a limit on jobs does."""
        if self.last_busy is None:
            raise refusal
        if time.monotonic() - self.last_busy > SILENT_SECONDS:
            raise WorkError(f"{refusal}. Finished work is kept")
        if str(refusal) not in self.told:
            observer.say(f"{refusal}. They will be offered again")
            self.told.add(str(refusal))


def _polls() -> Iterator[None]:
    """Yield for ever, with growing pauses, since each poll is a load on the cluster's
    controller."""
    started = time.monotonic()
    while True:
        yield
        time.sleep(min(30, 1 + (time.monotonic() - started) / 60))
