"""What runcast has decided for a submission, whoever carries it out: `runcast sbatch`, or the filter."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runcast.readers.sacct.comments import comment_on
from runcast.run import NO_LIMIT_S, Run, current_user
from runcast.schedulers.slurm import options, script
from runcast.schedulers.slurm.aftercare import Aftercare
from runcast.schedulers.slurm.draft import Change, Draft
from runcast.schedulers.slurm.ledger import Cut, CutJob, Ledger
from runcast.schedulers.slurm.request import Request
from runcast.settings import Settings
from runcast.store import spool


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What would be submitted. `obstacle` says why nothing could be decided, if so.

    `cuts` are the changes that go below the user's limits, and `dependency` has the options that stand in for the
    user's, so that the job follows a rerun.
    """

    arguments: Sequence[str]
    stdin: bytes | None = None
    decisions: Sequence[Change] = ()
    cuts: Sequence[Cut] = ()
    dependency: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    obstacle: str | None = None
    draft: Draft | None = None
    folder: Path | None = None
    cluster: str | None = None
    settings: Settings | None = None
    terms: Mapping[str, float] = field(default_factory=dict)  # the stated risk, as a run observes it
    hints_at_memory: bool = True
    sooner: str | None = None  # a line on a partition that the cut opens to it

    @property
    def changes(self) -> list[str]:
        if self.settings and self.settings.advise_only:
            return []
        return [decision.option for decision in self.decisions if decision.option]

    @property
    def worth_telling(self) -> list[Change]:
        return [each for each in self.decisions if each.option or each.resource != "memory" or self.hints_at_memory]

    @property
    def is_news(self) -> bool:
        """Whether it has other limits to offer."""
        return any(decision.option for decision in self.decisions)

    @property
    def request(self) -> Request:
        return self.draft.request if self.draft else Request({})

    @property
    def added(self) -> dict[str, str]:
        """The options that we give the job, by name."""
        limits = dict(option.removeprefix("--").split("=") for option in self.changes)
        changes = ((each.resource, each.option, each.asked) for each in self.decisions if each.option)
        comment = {"comment": comment_on(changes, self.terms)} if limits and "comment" not in self.request else {}
        return {**limits, **comment, **self.dependency}

    @property
    def command(self) -> list[str]:
        words = options.parse(self.arguments, script.is_script).words(self.dependency)
        return ["sbatch", *(f"--{name}={value}" for name, value in self.added.items()), *words]

    def record(self, job_id: str | None = None) -> CutJob:
        """What only the submitter knows of the job."""
        assert self.draft
        asked = {each.resource: each.asked for each in self.decisions if each.option in self.changes}
        run = Run(
            task=self.draft.task,
            id=job_id,
            cluster=self.cluster,
            source="sbatch",
            user=current_user(),
            submitted=time.time(),
            user_requested_s=asked["time"] or NO_LIMIT_S if "time" in asked else None,
            user_requested_memory_bytes=asked.get("memory"),
            features=self.draft.features,
            observed=self.terms if asked else {},
        )
        submission = spool.Submission(run, self.draft.recipe.stored(), self.draft.members)
        return CutJob(submission, self.cuts if self.changes else ())

    def aftercare(self) -> Aftercare:
        from runcast.schedulers.slurm import rescue

        assert self.draft
        assert self.folder
        cuts = self.cuts if self.changes else ()
        return Aftercare(
            Ledger(self.folder, self.cluster or ""),
            cuts,
            watches=rescue.watches(cuts, self.request) if cuts and self.settings and self.settings.rescue else None,
            task=None if self.draft.task == self.draft.recipe.job_name() else self.draft.task,
            sync_interval=self.settings.sync_interval if self.settings else None,
        )
