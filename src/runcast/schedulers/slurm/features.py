"""What a submission runs, and the features that its words give."""

import os
import re
import shlex
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path, PurePath

from runcast import units
from runcast.measurement.wrapped import Wrapped
from runcast.run import FIELDS, Value

_SET_UP = frozenset(
    {".", "cd", "conda", "cp", "date", "echo", "eval", "exit", "export", "hostname", "micromamba", "mkdir", "ml",
     "module", "mv", "printf", "pwd", "rm", "set", "source", "spack", "touch", "trap", "ulimit", "umask", "unset"}
)  # fmt: skip
_LAUNCHER = re.compile(
    r"srun|mpirun|mpiexec|env|exec|nice|time|timeout|uv|run|runcast|apptainer|singularity"
    r"|(?:ba|z)?sh|python[\d.]*|Rscript|julia|perl|ruby|node|java"
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)
_OPTION = re.compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", re.ASCII | re.DOTALL)
_SHORT_WITH_NUMBER = re.compile(r"-([A-Za-z])(\d+)", re.ASCII)
_OUTPUT = re.compile(r"o|(?:.*_)?(?:out|output|outfile|log|logfile)(?:_.*)?", re.IGNORECASE)
_NO_AMOUNT = re.compile(r"(?:.*_)?(?:seed|id|port|pin|pass|passwd|password|secret|token|key)", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z][A-Za-z_-]{0,19}")
_SWITCHED_ON = "on"
_VARIABLE = re.compile(r"\$(?:(\d|[A-Za-z_]\w*)|\{(\w+)(?::?-([^}]*))?\})", re.ASCII)


def main_command(text: str) -> list[str]:
    """The program and arguments of a nameless script's first real command: `x.py 5` in `cd d; srun python x.py 5`."""
    for words in _commands(text):
        while words and _ASSIGNMENT.fullmatch(words[0]):
            words = words[1:]
        if not words or words[0] in _SET_UP:
            continue
        for at, word in enumerate(words):
            name = PurePath(word).name
            if re.match(r"[^\W\d]", name) and not (word.startswith("-") or "=" in word or _LAUNCHER.fullmatch(name)):
                return [name, *words[at + 1 :]]
    return []


def _commands(text: str) -> Iterator[list[str]]:
    """Each simple command's words, without its redirections but for the file that it reads."""
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(re.sub(r"(?<!\S)\d>", ">", line), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = list[str]()
        try:
            for word in lexer:
                if word and not word.strip(";&|()"):
                    yield words
                    words = []
                elif word and not word.strip(">&"):
                    next(lexer, None)
                elif word != "<":
                    words.append(word)
        except ValueError:  # a quote that goes on in the next line
            pass
        yield words


def of_arguments(arguments: Sequence[str], folder: Path) -> dict[str, Value]:
    """Numbers, and the sizes of files. `-k 31` is `k`, the second bare argument `arg2`, and a file `NAME_bytes`.

    A plain word, a switch and a folder's name are categories, as they often choose a mode or a data set. Other
    text is left out: it is mostly names that never recur, and may be a secret.
    """
    features: dict[str, Value] = {}
    sizes = {}
    for name, text in _named(arguments):
        if _NO_AMOUNT.fullmatch(name):
            continue
        feature = f"arg_{name}" if name in FIELDS else name
        if isinstance(value := units.parse_value(text, name), float):
            features[feature] = value
        elif _OUTPUT.fullmatch(name):
            continue
        elif (size := _size(folder / text)) is not None:
            sizes[name] = size
        elif _WORD.fullmatch(text) or (text and os.path.isdir(folder / text)):
            features[feature] = os.fsencode(PurePath(text).name or text).decode(errors="replace")
    if sizes:
        features |= {f"{name}_bytes": size for name, size in sizes.items() if 1 < len(sizes) <= 4}
        features |= {"input_bytes": sum(sizes.values()), "input_files": float(len(sizes))}
    return features


def of_wrapped(inside: Wrapped, fill: Callable[[str], str | None], folder: Path) -> dict[str, Value]:
    """What a `runcast run` in the script will record, as far as can be told now."""
    found = dict(inside.values)
    for name, text in inside.late.items():
        if (text := fill(text) or "").startswith("@") and (size := _size(folder / text[1:])) is not None:
            found[name] = size
        elif text and not {"@", "$"} & set(text):
            found[name] = units.parse_value(text, name)
    sizes = [_size(folder / (fill(path) or "")) for path in inside.inputs]
    if sizes and None not in sizes:
        found |= {"input_bytes": float(sum(filter(None, sizes))), "input_files": float(len(sizes))}
    return {name: value for name, value in found.items() if name not in FIELDS}


def _named(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    bare, pending = count(1), None
    for word in arguments:
        if named := _SHORT_WITH_NUMBER.fullmatch(word) or _OPTION.fullmatch(word) or _ASSIGNMENT.fullmatch(word):
            if pending:
                yield pending, _SWITCHED_ON
            name = re.sub(r"\W", "_", named[1])
            pending = name if named[2] is None else None
            if named[2] is not None:
                yield name, named[2]
        else:
            yield pending or f"arg{next(bare)}", word
            pending = None
    if pending:
        yield pending, _SWITCHED_ON


def _size(path: Path) -> float | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return float(status.st_size) if stat.S_ISREG(status.st_mode) else None


def exported(export: str | None) -> dict[str, str]:
    """The variables that `--export=ALL,N=5` sets."""
    return {found[1]: found[2] for part in (export or "").split(",") if (found := _ASSIGNMENT.fullmatch(part))}


def expand(word: str, arguments: Sequence[str], variables: Mapping[str, str]) -> str | None:
    """With `$1`, `$NAME` and `${NAME:-default}` filled in; None if one has no value. Nothing is ever run."""
    known = {**variables, **{str(number): value for number, value in enumerate(arguments, start=1)}}

    def value(found: re.Match[str]) -> str:
        return known.get(found[1] or found[2]) or found[3] or ""

    return _VARIABLE.sub(value, word) if all(map(value, _VARIABLE.finditer(word))) else None
