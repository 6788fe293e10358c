"""Figures and names as the pages write them. Each function is also a filter in the templates."""

from runcast import units
from runcast.run import Resource, Task

UNKNOWN = "–"
HOURS = {"time": "CPU-hours", "memory": "GB-hours"}

_LONGEST_NAME = 120


def amount(number: float) -> str:
    """`0.0123`, `12.3`, `12,345`, `12.3 million`."""
    if abs(number) >= 1e6:
        return f"{number / 1e6:,.{1 if abs(number) < 1e8 else 0}f} million"
    if abs(number) >= 100:
        return f"{number:,.0f}"
    return f"{number:.3g}" if abs(number) >= 1e-4 or not number else "<0.0001"


def share(part: float | None) -> str:
    """`0%`, `0.8%`, `38%`."""
    if part is None:
        return UNKNOWN
    if 0 < part < 0.0005:
        return "<0.1%"
    return f"{part:,.0%}" if abs(part) >= 0.0995 or not part else f"{part:.1%}"


def risk(chance: float) -> str:
    return f"{100 * chance:g}%"


def quantity(value: float | None, resource: Resource = "time") -> str:
    if value is None:
        return UNKNOWN
    return units.format_duration(value) if resource == "time" else units.format_size(value)


def limit(value: float | None, resource: Resource = "time") -> str:
    return UNKNOWN if value is None else units.format_limit(value, resource)


def clipped(text: str, longest: int = _LONGEST_NAME) -> str:
    """Names often differ only at one end, so the middle goes."""
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - (longest + 1) // 2 :]}"


def task_name(task: Task) -> str:
    return clipped(task.name) + f" ({clipped(task.owner)})" * (task.owner not in ("", task.name))
