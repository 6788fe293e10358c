"""HTCondor's submit language, as far as a forecast needs it: commands, macros, and how many jobs are queued."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

_MACRO = re.compile(r"(?<!\$)\$\(([\w.+]+)(?::([^()]*))?\)")
_QUEUE = re.compile(r"queue(?:\s+(?!=)(.*))?", re.IGNORECASE)
_DEEPEST = 20  # macros within macros


@dataclass(frozen=True)
class Description:
    """Commands by their lower-case names, with macros not yet expanded; `queue` is what follows that word."""

    commands: tuple[tuple[str, str], ...] = ()
    queue: str = ""


def logical_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, joined at a closing backslash, without comments and blanks. DAG files have them too."""
    first, pending = 0, ""
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line.startswith("#"):
            continue
        first = first if pending else number
        if line.endswith("\\"):
            pending += line[:-1]
        elif whole := (pending + line).strip():
            pending = ""
            yield first, whole
    if pending.strip():
        yield first, pending.strip()


def parse_description(lines: Iterable[str]) -> Description:
    """Up to the first `queue`: a DAG's node may have only one."""
    commands: list[tuple[str, str]] = []
    for line in lines:
        if queue := _QUEUE.fullmatch(line):
            return Description(tuple(commands), queue[1] or "")
        name, equals, value = line.partition("=")
        if equals:
            commands.append((name.strip().lower(), value.strip()))
    return Description(tuple(commands))


def defined(commands: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The last value of each name. One that mentions itself builds on its earlier value."""
    macros: dict[str, str] = {}
    for name, value in commands:
        macros[name] = _with_own(value, name, macros.get(name)) if "$(" in value else value
    return macros


def _with_own(value: str, name: str, earlier: str | None) -> str:
    return _MACRO.sub(lambda use: (earlier or use[2] or "") if use[1].lower() == name else use[0], value)


def expanded(text: str, macros: Mapping[str, str], within: tuple[str, ...] = ()) -> str:
    """`$(name)` and `$(name:default)` replaced. An undefined macro is empty, and so is one that leads to itself."""

    def value(use: re.Match[str]) -> str:
        name = use[1].lower()
        if name in within or len(within) > _DEEPEST:
            return ""
        return expanded(macros.get(name, use[2] or ""), macros, (*within, name))

    return _MACRO.sub(value, text)


def split_arguments(text: str) -> list[str]:
    """The old syntax splits at spaces. The new one stands in double quotes, and groups words in single ones."""
    if not (len(text) > 1 and text[0] == text[-1] == '"'):
        return text.split()
    words = shlex.shlex(text[1:-1].replace('""', '"'), posix=True)
    words.whitespace_split, words.quotes, words.escape, words.commenters = True, "'", "", ""
    try:
        return list(words)
    except ValueError:
        return text[1:-1].split()
