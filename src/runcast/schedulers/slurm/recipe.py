"""What it takes to submit a job again."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runcast.errors import InputError
from runcast.schedulers import shell
from runcast.schedulers.slurm import options, queue, request, script
from runcast.schedulers.slurm.options import Line
from runcast.schedulers.slurm.request import Request
from runcast.schedulers.slurm.script import Script

_SET_ANEW = re.compile(r"(?:SLURM|SSH)_\w*|(?:OLD)?PWD|TMPDIR|_")
_COUNTS_MEMBERS = re.compile(r"SLURM_ARRAY_TASK_(?:COUNT|MIN|MAX|STEP)")
_SPENT = ("begin", "deadline", "hold", "parsable", "quiet", "wait")


@dataclass(frozen=True)
class Recipe:
    """sbatch's arguments as the user gave them, the working folder, and the script's text as it was then.

    `variables` are those that sbatch reads or the script mentions, unless they are named like secrets.
    """

    arguments: Sequence[str]
    folder: str
    script: str
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def line(self) -> Line:
        return options.parse(self.arguments, lambda word: script.is_script(os.path.join(self.folder, word)))

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if not name.startswith("SBATCH_")} | {
            **self.variables
        }

    def request(self) -> Request:
        return request.resolve(self.line, self.environment(), Script(self.script).directives())

    def job_name(self) -> str:
        asked = self.request()
        return asked.get("job-name") or ("wrap" if "wrap" in asked else Path((*self.line.command, "sbatch")[0]).name)

    def counts_members(self) -> str | None:
        """A variable that the script reads, and that in a rerun describes only the members that run again."""
        found = _COUNTS_MEMBERS.search(self.script)
        return found[0] if found and "array" in self.request() else None

    def again(self, changes: Mapping[str, str]) -> Line:
        """The line with some options set anew, and without those that told the first attempt when to start."""
        dependency = self.request().get("dependency")
        if dependency and dependency != "singleton":  # they were met, and Slurm refuses ids that it has forgotten
            changes = {**changes, "dependency": "singleton" if "singleton" in dependency else ""}
        words = [f"--{name}={value}" for name, value in changes.items()] + self.line.words({*changes, *_SPENT})
        return Recipe(words, self.folder, self.script).line

    def submit(self, line: Line) -> str:
        """Submit a line from `again`, with a copy of the script if its file has changed or gone since."""
        if not os.path.isdir(self.folder):
            raise InputError(f"the job was submitted from {self.folder}, which is gone. Resubmit it by hand.")
        with tempfile.TemporaryDirectory() as scratch:
            if line.command and not self.script_is_unchanged():
                copy = Path(scratch, Path(line.command[0]).name)  # the job is named after it
                copy.write_bytes(os.fsencode(self.script))
                line = Line(line.options, (str(copy), *line.command[1:]))
            return queue.submit(line.words(), self.script, folder=Path(self.folder), environment=self.environment())

    def script_is_unchanged(self) -> bool:
        found = script.find(self.line.command[0], Path(self.folder), self.line.values.get("chdir"))
        return found is not None and found.text == self.script


def variables_of(text: str, environment: Mapping[str, str]) -> dict[str, str]:
    mentioned = {name for name in shell.mentioned_in(text) if not _SET_ANEW.fullmatch(name)}
    return {
        name: value
        for name, value in environment.items()
        if (name in mentioned and not shell.is_secret(name, value))
        or (name.startswith("SBATCH_") and name != "SBATCH_WAIT")
    }
