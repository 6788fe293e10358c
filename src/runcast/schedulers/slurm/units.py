"""Limits as sbatch reads them. Rounding is always upward."""

import math
import re

MIB = 1024**2

_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)
_MEMORY = re.compile(r"(\d+)(?:([KMGT])B?)?", re.ASCII | re.IGNORECASE)


def parse_time(text: str) -> float | None:
    """Seconds in `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`, in whole minutes. None for no limit."""
    if not (match := _TIME.fullmatch(text.strip())):
        return None
    parts = [int(part) for part in match.groups()[1:] if part]
    sizes = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = int(match[1] or 0) * 86400 + sum(part * size for part, size in zip(parts, sizes, strict=False))
    return whole_minutes(seconds) or None


def parse_memory(text: str) -> float | None:
    """Bytes in `500` (MiB) or `4G`. None for 0, which is all of a node, and for `1.5G`, which sbatch refuses."""
    if not (match := _MEMORY.fullmatch(text.strip())):
        return None
    return whole_mebibytes(int(match[1]) * 1024 ** " KMGT".index((match[2] or "M").upper())) or None


def whole_minutes(seconds: float) -> float:
    return math.ceil(seconds / 60) * 60.0


def whole_mebibytes(size: float) -> float:
    return float(math.ceil(size / MIB) * MIB)


def format_time(seconds: float) -> str:
    """`0:05:00`, `2-03:00:00`. Never under a minute, since 0 means no limit."""
    hours, minutes = divmod(max(math.ceil(seconds / 60), 1), 60)
    days, hours = divmod(hours, 24)
    return f"{days}-{hours:02}:{minutes:02}:00" if days else f"{hours}:{minutes:02}:00"


def format_memory(size: float) -> str:
    """`1536M`, `4G`. Never under 1M, since 0 means all of a node."""
    mebibytes = max(math.ceil(size / MIB), 1)
    return f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"
