"""The one place that runs Slurm's programs."""

import os
import pwd
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from runcast.errors import RuncastError

_PATIENCE_S = 300.0
# These set default filters and layouts, which would hide jobs from us or garble them.
_PREFERENCES = ("SACCT_", "SQUEUE_", "SCANCEL_", "SCONTROL_", "SINFO_")
_PLAIN = {"SLURM_TIME_FORMAT": "standard", "SLURM_BITSTR_LEN": "0", "TZ": "UTC0"}


class SlurmError(RuncastError):
    """One of Slurm's programs is missing, refused or didn't answer."""


def current_user() -> str:
    """The name that Slurm knows us by, whatever USER says."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def ask(command: Sequence[str], *, patience_s: float = _PATIENCE_S) -> bytes:
    """What a program other than sbatch prints. Times, both ways, are ISO 8601 in UTC."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_PREFERENCES)}
    return checked(run(command, environment=environment | _PLAIN, patience_s=patience_s))


def run(
    command: Sequence[str],
    *,
    stdin: bytes = b"",
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    patience_s: float = _PATIENCE_S,
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            command, input=stdin, capture_output=True, cwd=folder, env=environment, timeout=patience_s, check=False
        )
    except FileNotFoundError as error:
        raise _missing(command[0]) if error.filename == command[0] else error from None
    except subprocess.TimeoutExpired:
        raise SlurmError(
            f"{command[0]} gave no answer within {patience_s:g} s. Slurm may be busy or down: try again later."
        ) from None


def checked(result: subprocess.CompletedProcess[bytes]) -> bytes:
    if result.returncode:
        said = "; ".join(result.stderr.decode(errors="replace").strip().splitlines()[-3:])
        raise SlurmError(
            f"{result.args[0]} exited with {result.returncode}: {said.rstrip('.') or 'it gave no reason'}."
        )
    return result.stdout


def _missing(program: str) -> SlurmError:
    return SlurmError(f"{program} isn't on PATH. Run this on a cluster's login node, or load its Slurm module.")
