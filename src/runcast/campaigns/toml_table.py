"""A TOML table whose entries are checked as they are taken, with errors that name the place."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runcast import units
from runcast.errors import InputError, suggestion


@dataclass(frozen=True)
class Table:
    file: Path
    entries: dict[str, Any]
    prefix: str = ""

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.file}: {self.prefix}{key} {problem}")

    def allow(self, keys: Iterable[str]) -> "Table":
        known = list(keys)
        for key in self.entries:
            if key not in known:
                raise self.error(key, f"isn't a setting.{suggestion(key, known)}")
        return self

    def require(self, key: str, example: str) -> None:
        if key not in self.entries:
            raise self.error(key, f"is missing. Add it, as in `{key} = {example}`.")

    def take(self, key: str, fits: Callable[[Any], object], wanted: str, default: Any = None) -> Any:
        if key not in self.entries:
            return default
        if not fits(self.entries[key]):
            raise self.error(key, f"= {self.entries[key]!r} won't do. Give {wanted}.")
        return self.entries[key]

    def table(self, key: str) -> "Table":
        entries = self.take(key, lambda value: isinstance(value, dict), "a table", {})
        return Table(self.file, entries, f"{self.prefix}{key}.")

    def tables(self, key: str) -> list["Table"]:
        """`[key]`, or each `[[key]]`."""
        found = self.entries.get(key, [])
        each = found if isinstance(found, list) else [found]
        return [Table(self.file, {key: entries}, self.prefix).table(key) for entries in each]

    def text(self, key: str, default: str = "") -> str:
        return str(self.take(key, lambda value: value and _is_text(value), "a text in quotes", default))

    def words(self, key: str) -> tuple[str, ...]:
        wanted = 'a list of texts, such as ["a", "b"]'
        return tuple(self.take(key, lambda v: v and isinstance(v, list) and all(map(_is_text, v)), wanted, ()))

    def count(self, key: str, default: int, least: int = 1) -> int:
        return int(self.take(key, lambda v: type(v) is int and v >= least, f"a whole number from {least}", default))

    def duration(self, key: str) -> float | None:
        return self._amount(key, units.parse_duration, 'a duration such as "10m" or "2h"')

    def size(self, key: str) -> float | None:
        return self._amount(key, units.parse_size, 'a size such as "4GB"')

    def _amount(self, key: str, parse: Callable[[str], float | None], wanted: str) -> float | None:
        """A bare number is refused: Slurm's users would mean minutes and megabytes."""
        text = self.take(key, lambda v: _is_text(v) and units.parse_number(v) is None and parse(v), wanted)
        return parse(text) if text else None


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value
