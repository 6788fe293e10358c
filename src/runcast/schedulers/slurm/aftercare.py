"""What is left to do once a job has its id: remembering it, arranging its rescue, and starting a sync."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runcast.errors import RuncastError
from runcast.schedulers.slurm import background
from runcast.schedulers.slurm.ledger import Cut, Ledger
from runcast.schedulers.slurm.recipe import Recipe


class Aftercare(NamedTuple):
    """`watches` are the rescue's, if the job gets one. `task` is None where the job's name tells it."""

    ledger: Ledger
    cuts: Sequence[Cut]
    watches: Sequence[int] | None
    task: str | None
    sync_interval: float | None

    def encoded(self) -> str:
        return json.dumps(self, default=str)

    @classmethod
    def decoded(cls, text: str) -> "Aftercare":
        (store, cluster), cuts, *rest = json.loads(text)
        return cls(Ledger(Path(store), cluster), [Cut(*cut) for cut in cuts], *rest)

    def give(self, job_id: str, remember: Callable[[], None], warn: Callable[[str], None]) -> None:
        """If the job can't be remembered, or get its rescue, its cuts are undone."""
        from runcast.schedulers.slurm import rescue

        ledger, cuts = self.ledger, self.cuts
        try:
            remember()
            if cuts:
                if not (record := ledger.record(job_id)):
                    raise RuncastError(f"its record is gone from {ledger.store}")
                if self.watches is not None:
                    rescue.arm(ledger, job_id, Recipe(**record.submission.recipe), self.watches)
            cuts = ()
            if ledger.cluster and self.task:
                ledger.write(job_id, "task", self.task)
            if self.sync_interval is not None:
                background.start_sync(ledger.store, ledger.cluster, self.sync_interval)
        except Exception as error:
            outcome = ""
            if cuts and rescue.undo(job_id, cuts, ledger.cluster):
                outcome = " It has your own limits again."
                with suppress(OSError):
                    ledger.drop(job_id, "cut")
            elif cuts:
                kept = " ".join(cut.option for cut in cuts)
                outcome = f" It keeps {kept}, with no rescue. If that kills it, run `runcast retry {job_id}`."
            warn(f"the job is submitted, but runcast can't follow it up: {cause_of(error)}.{outcome}")


def cause_of(error: Exception) -> str:
    if isinstance(error, RuncastError | OSError):
        return str(error).rstrip(".?")
    return f"a fault in runcast itself ({error!r})"
