"""What `doctor` makes of what it finds. Each function judges one thing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runcast import units
from runcast.schedulers.slurm import site

_SLOW_SAMPLING_S = 30.0  # Slurm's default
_FLEETING = frozenset({"tmpfs", "ramfs"})
_SHARED = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs", "cifs", "smb", "fuse")
_LOCAL_LOCKS = frozenset({"nolock", "noflock", "localflock", "local_lock=all", "local_lock=posix"})
_LITTLE_ROOM_BYTES = 200 * 1024**2


@dataclass(frozen=True)
class Finding:
    """One check: what was seen and, unless all is well, what to do about it."""

    check: str
    status: Literal["ok", "warning", "problem"]
    seen: str
    advice: str | None = None


def accounting(config: Mapping[str, str]) -> Finding | None:
    """Only if there is none."""
    if not site.is_off(config.get("AccountingStorageType")):
        return None
    advice = "Ask the site's staff to set up slurmdbd. Until then, start a job's command with `runcast run --`."
    return Finding("accounting", "problem", "this cluster keeps no accounts, so there is nothing to sync", advice)


def memory_sampling(config: Mapping[str, str]) -> Finding:
    measure = "start the job's command with `runcast run --`, which measures the peak itself."
    if (every_s := site.sampling_s(config)) is None:
        advice = f"Ask the site's staff to set JobAcctGatherType and JobAcctGatherFrequency, or {measure}"
        return Finding("memory sampling", "warning", "Slurm doesn't record memory, so only time is predicted", advice)
    seen = f"every {units.format_duration(every_s)}, by {config['JobAcctGatherType']}"
    if every_s < _SLOW_SAMPLING_S:
        return Finding("memory sampling", "ok", seen)
    advice = f"Before you turn on --lower-memory, add `#SBATCH --acctg-freq=task=5`, or {measure}"
    return Finding("memory sampling", "warning", f"{seen}: a shorter peak goes unseen", advice)


def memory_limits(config: Mapping[str, str]) -> Finding:
    if "cgroup" in config.get("TaskPlugin", ""):
        return Finding("memory limits", "ok", "jobs run in cgroups, where a memory kill shows as OUT_OF_MEMORY")
    if "overmemorykill" in config.get("JobAcctGatherParams", "").lower():
        return Finding("memory limits", "ok", "enforced by sampling; a kill shows as FAILED, and is recognised")
    advice = "Leave --lower-memory off: a job that asks for too little would harm its neighbours."
    return Finding("memory limits", "warning", "nothing holds a job to the memory that it asked for", advice)


def comments(config: Mapping[str, str]) -> Finding:
    if "job_comment" in config.get("AccountingStoreFlags", "") or config.get("AccountingStoreJobComment") == "Yes":
        return Finding("job comments", "ok", "they reach sacct")
    advice = "If you use Snakemake, ask for AccountingStoreFlags=job_comment, or run it with `--logger runcast`."
    return Finding("job comments", "warning", "they don't reach sacct, and Snakemake names its rule there", advice)


def file_system(folder: Path, mounts: str, free_bytes: float) -> Finding:
    """`mounts` is /proc/mounts, or empty where there is none."""
    kind, flags = _mount_of(folder, mounts)
    seen = f"{kind}, {units.format_size(free_bytes)} free"
    move = "Set RUNCAST_STORE to a folder"
    if free_bytes < _LITTLE_ROOM_BYTES:
        return Finding("file system", "warning", seen, f"Free some space. Or: {move} with more room.")
    if kind in _FLEETING:
        return Finding("file system", "warning", f"{seen}: it is lost at a reboot", f"{move} on a disk.")
    if lacking := _LOCAL_LOCKS & flags:
        advice = f"Use runcast from one login node only. Or: {move} with working locks, such as your home."
        return Finding("file system", "warning", f"{seen}: with {min(lacking)}, locks hold on one node at best", advice)
    if not kind.startswith(_SHARED):
        seen += "; it looks local, so `runcast run` on another node won't reach it"
    return Finding("file system", "ok", seen)


def _mount_of(folder: Path, mounts: str) -> tuple[str, set[str]]:
    kind, flags, depth = "of unknown kind", "", 0
    for _, place, its_kind, its_flags, *_ in map(str.split, mounts.splitlines()):
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), place))
        if folder.is_relative_to(point) and len(point.parts) >= depth:
            kind, flags, depth = its_kind, its_flags, len(point.parts)
    return kind, set(flags.split(","))
