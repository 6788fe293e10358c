"""Standing between a command and whoever signals it."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

ENDING = frozenset({signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM})
"""The signals by which someone else ends a run."""

_RELAYED = (*ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU)


@dataclass
class Relay:
    """Passes signals on to a process. Those that come before it has started wait for it."""

    received: list[int] = field(default_factory=list)
    pid: int | None = None

    def start(self, pid: int) -> None:
        early, self.pid = self.received[:], pid
        for number in early:
            os.kill(pid, number)

    def handle(self, number: int, _: object) -> None:
        self.received.append(number)
        if self.pid is not None and not _from_keyboard(number):
            with suppress(OSError):
                os.kill(self.pid, number)


@contextmanager
def relaying() -> Iterator[Relay]:
    """Signals that are ignored, as under nohup, stay so for the command. Only the main thread gets any."""
    relay = Relay()
    numbers = _RELAYED if threading.current_thread() is threading.main_thread() else ()
    before = {n: signal.signal(n, relay.handle) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
    if numbers and signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:  # or the exit status would be thrown away
        before[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        yield relay
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _from_keyboard(number: int) -> bool:
    """A terminal sends Ctrl-C to the command too, and many programs take a second one as "don't clean up"."""
    if number not in (signal.SIGINT, signal.SIGQUIT):
        return False
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def die_of(number: int) -> None:
    """End as the command did, so that a shell loop stops at Ctrl-C and a scheduler sees the signal."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
