"""Defaults that a site or a user sets in a TOML file. A flag beats the user's file, which beats the site's."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runcast import units
from runcast.errors import InputError, suggestion
from runcast.run import Resource

SITE_FILE = Path("/etc/runcast/config.toml")


@dataclass(frozen=True, kw_only=True)
class Settings:
    risk: float = 0.01
    time_floor: float | None = None
    time_ceiling: float | None = None
    memory_floor: float | None = None
    memory_ceiling: float | None = None
    lower_memory: bool = False
    sync_interval: float = 60.0
    policy_weight: float = 1.0
    policy_max_mape_rise: float | None = None

    def floor(self, resource: Resource) -> float | None:
        return self.time_floor if resource == "time" else self.memory_floor

    def ceiling(self, resource: Resource) -> float | None:
        return self.time_ceiling if resource == "time" else self.memory_ceiling


def _positive(value: object) -> float | None:
    number = units.parse_number(str(value))
    return number if number and number > 0 else None


def _risk(value: object) -> float | None:
    number = _positive(value)
    return number if number and number <= 0.5 else None


def _amount(parse: Callable[[str], float | None]) -> Callable[[object], float | None]:
    """A bare number is refused: Slurm would read minutes and megabytes where we read seconds and bytes."""
    return lambda value: None if _positive(value) else _positive(parse(str(value)))


_DURATION = _amount(units.parse_duration), 'a duration such as "10m" or "48h"'
_SIZE = _amount(units.parse_size), 'a size such as "500MB" or "2TB"'
_KEYS: dict[str, tuple[Callable[[object], Any], str]] = {
    "risk": (_risk, "a share above 0 and at most 0.5, such as 0.01"),
    "time.floor": _DURATION,
    "time.ceiling": _DURATION,
    "memory.floor": _SIZE,
    "memory.ceiling": _SIZE,
    "lower_memory": (lambda value: value if isinstance(value, bool) else None, "true or false"),
    "sync.interval": _DURATION,
    "policy.weight": (_positive, "a positive number"),
    "policy.max_mape_rise": (_positive, "a positive number of percent"),
}


def files() -> list[Path]:
    """The files that are read, the weaker first. RUNCAST_CONFIG names the user's."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "runcast", "config.toml")
    return [SITE_FILE, Path(os.path.expanduser(os.environ.get("RUNCAST_CONFIG") or usual))]


def load(risk: float | None = None) -> Settings:
    """The settings in force; a `risk` that is given beats the files."""
    values = {key: value for path in files() if os.path.isfile(path) for key, value in _read(path)}
    if risk is not None:
        if _risk(risk) is None:
            raise InputError(f"a risk of {risk:g} is out of range. Give {_KEYS['risk'][1]} for 1%.")
        values["risk"] = risk
    for resource in ("time", "memory"):
        if values.get(f"{resource}_floor", 0) > values.get(f"{resource}_ceiling", math.inf):
            where = " and ".join(str(path) for path in files() if os.path.isfile(path))
            raise InputError(f"{where}: {resource}.floor is above {resource}.ceiling. Lower one or raise the other.")
    return Settings(**values)


def _read(path: Path) -> Iterator[tuple[str, Any]]:
    import tomllib

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: can't read these settings ({error}). Mend or remove the file.") from None
    for name, entry in document.items():
        pairs = {f"{name}.{k}": v for k, v in entry.items()} if isinstance(entry, dict) else {name: entry}
        for key, value in pairs.items():
            if key not in _KEYS:
                raise InputError(f'{path}: there is no setting "{key}".{suggestion(key, _KEYS)}')
            parse, wanted = _KEYS[key]
            if (parsed := parse(value)) is None:
                raise InputError(f"{path}: {key} = {value!r} won't do. Give {wanted}.")
            yield key.replace(".", "_"), parsed
