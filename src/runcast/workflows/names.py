"""Many names in one message."""

from collections.abc import Iterable

_MOST_NAMED = 12


def listed(names: Iterable[str]) -> str:
    """`a, b, c and 40 more`."""
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_NAMED
    return ", ".join(distinct[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
