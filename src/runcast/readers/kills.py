"""Kills for time or memory that a log records as some other end."""

from dataclasses import replace

from runcast.run import Run

_SHELL_SIGNALS = range(129, 193)  # a shell exits with 128 plus the signal that ended its command


def is_signal(exit_code: float | None) -> bool:
    return exit_code in _SHELL_SIGNALS


def with_cause(run: Run, *, signalled: bool, over_memory: bool = False) -> Run:
    """A run that didn't succeed is a kill if it had reached its time limit, or a signal ended it over its memory.

    `over_memory` tells of a limit that isn't on the peak, such as one on virtual memory.
    """
    if run.state == "completed":
        return run
    if run.requested_s and (run.runtime_s or 0) >= run.requested_s:
        return replace(run, state="timeout")
    is_over = over_memory or run.is_over_its_memory
    return replace(run, state="out_of_memory") if signalled and is_over and run.state != "timeout" else run
