"""What runs a campaign's attempts: this machine, or Slurm."""

from collections.abc import Sequence
from typing import Literal, Protocol

from runcast.campaigns.attempts import Attempt
from runcast.campaigns.campaign import Machine
from runcast.readers.campaign import Result

Seen = Result | Literal["going", "never started"]


class Backend(Protocol):
    def start(self, attempts: Sequence[Attempt], machine: Machine) -> None:
        """Start attempts whose orders are placed. They go on if we die."""

    def look(self, attempt: Attempt) -> Seen:
        """How an attempt stands, whoever started it. One that ended without a result is given one."""

    def describe(self, attempt: Attempt) -> str | None:
        """How to find an attempt that is going, and how to stop it."""
