"""The peak memory of a tree of processes, from samples taken while it runs."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

_LISTS_CHILDREN = os.path.exists(f"/proc/self/task/{os.getpid()}/children")


def high_water_bytes(pid: int) -> int:
    """The most that this process has held since it last started a program; 0 where the system doesn't say."""
    try:
        return int(Path(f"/proc/{pid}/status").read_bytes().split(b"\nVmHWM:")[1].split(None, 1)[0]) * 1024
    except (OSError, IndexError):
        return 0


class Tree:
    """A process and its descendants. One that outlives its parent is still followed."""

    def __init__(self, pid: int) -> None:
        self.members: dict[int, psutil.Process | None] = {pid: None}
        self.peak_bytes = 0

    def sample(self) -> None:
        resident = self._resident()
        self.peak_bytes = max(self.peak_bytes, *resident.values(), *map(high_water_bytes, resident), 0)
        # Resident sizes count a shared page once for each process, so their sum only says when to look closer,
        # which is slow. It is done twice: shares shift if a process exits between two readings.
        if sum(resident.values()) > self.peak_bytes and (total := self._shares(resident)) > self.peak_bytes:
            self.peak_bytes = max(self.peak_bytes, min(total, self._shares(resident)))

    def kill(self) -> None:
        self._resident()
        for process in filter(None, self.members.values()):
            with suppress(psutil.Error):
                process.kill()

    def _resident(self) -> dict[int, int]:
        """Each living member's resident bytes, after looking for new members."""
        sizes, parents, waiting = {}, {}, list(self.members)
        for pid in waiting:
            try:
                process = self.members[pid] = self.members.get(pid) or psutil.Process(pid)
                sizes[pid] = process.memory_info()
                for child in _children(process):
                    parents[child] = pid
                    if child not in self.members:
                        waiting.append(child)
            except (psutil.Error, OSError):
                if pid not in sizes:
                    self.members.pop(pid, None)
        # Between vfork and exec, a child shows its parent's memory as its own.
        return {pid: size.rss for pid, size in sizes.items() if size != sizes.get(parents.get(pid, 0))}

    def _shares(self, resident: dict[int, int]) -> int:
        """The members' memory, with each shared page divided among those who share it."""
        total = 0
        for pid, size in resident.items():
            try:
                total += getattr(psutil.Process(pid).memory_full_info(), "pss", size)
            except psutil.AccessDenied:
                total += size
            except psutil.Error:
                continue
        return total


def _children(process: psutil.Process) -> list[int]:
    if not _LISTS_CHILDREN:
        return [child.pid for child in process.children()]  # reads every process on the machine
    children: list[int] = []
    for thread in os.listdir(f"/proc/{process.pid}/task"):
        with suppress(OSError), open(f"/proc/{process.pid}/task/{thread}/children", "rb") as file:
            children += map(int, file.read().split())
    return children
