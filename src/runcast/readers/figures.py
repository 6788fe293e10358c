"""Figures as logs give them. Whatever isn't a usable one is None."""

import math

from runcast.units import parse_number

KIB = 1024.0
MIB = 1024.0**2
_LARGEST = 1e30  # products and sums of such figures stay finite
_YEAR_9999 = 253_370_764_800


def amount(value: object, scale: float = 1.0) -> float | None:
    """A number or its text, if it isn't negative."""
    number = parse_number(value.strip()) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        return None
    return number * scale if 0 <= number < _LARGEST else None


def positive(value: object, scale: float = 1.0) -> float | None:
    """For memory, limits and counts, where zero means unknown."""
    return amount(value, scale) or None


def epoch(value: object, scale: float = 1.0) -> float | None:
    """Seconds since 1970, where zero means never."""
    seconds = positive(value, scale)
    return seconds if seconds and seconds < _YEAR_9999 else None


def known(**figures: float | None) -> dict[str, float]:
    return {name: figure for name, figure in figures.items() if figure is not None and math.isfinite(figure)}
