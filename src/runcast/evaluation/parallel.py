"""Independent fits, on several cores."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from runcast.models.cores import cores
from runcast.progress import Progress

T = TypeVar("T")


def in_parallel(calls: Sequence[Callable[[], T]], progress: Progress) -> list[T]:
    """Each call's result, in order. They run in other processes, since much of fitting holds Python's lock."""
    pool = Parallel(min(cores(), len(calls)), return_as="generator", batch_size=1, max_nbytes=None)
    results: list[T] = []
    progress(0, len(calls))
    for result in pool(delayed(_on_one_thread)(call) for call in calls):
        results.append(result)
        progress(len(results), len(calls))
    return results


def _on_one_thread(call: Callable[[], T]) -> T:
    with threadpool_limits(1):
        return call()
