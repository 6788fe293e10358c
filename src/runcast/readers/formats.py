"""The formats, and which one a file has. To add one, write its module and add a line to `FORMATS`."""

import importlib
import os
import re
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import NamedTuple

from runcast.errors import InputError
from runcast.readers.reading import Options, UnrecognisedError
from runcast.readers.source import Source, open_source
from runcast.run import SCALARS, Run

_OWN_TABLE = ",".join(SCALARS)  # whose cells may quote any log


class Format(NamedTuple):
    """A module with `recognises(source)`, which looks at a file's head, and `read(source)`, which gives its runs.

    A file whose name matches `marker` stands for its whole folder: nothing beside or below it is read apart.
    """

    title: str
    module_name: str
    marker: str | None = None

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"runcast.readers.{self.module_name}")

    def read(self, source: Source) -> Iterator[Run]:
        runs: Iterator[Run] = self.module.read(source)
        return runs


TABLE = Format("plain table", "table.reader")
FORMATS = (
    Format("campaign folder", "campaign", r"runcast-campaign\.json"),
    Format("Cheetah", "cheetah", r"codar\.cheetah\.run-params\.json|codar\.workflow\.walltime\..+"),
    Format("TAU", "tau", r"profile\.\d+\.\d+\.\d+"),
    Format("sacct --json", "sacct.from_json"),
    Format("WfFormat", "wfformat"),
    Format("Snakemake benchmark", "snakemake"),
    Format("Nextflow trace", "nextflow"),
    Format("sacct", "sacct.text"),
    Format("SWF", "swf"),
    Format("PBS accounting log", "pbs"),
    Format("HTCondor event log", "htcondor.events"),
    Format("HTCondor history", "htcondor.ads"),
    Format("GNU time", "gnu_time"),
)


def detect(source: Source) -> Format:
    """The first format that recognises the file, or else a plain table. Naming columns says that it is one."""
    if source.options.columns or source.first_bytes.startswith(b"PK\3\4") or source.head.startswith(_OWN_TABLE):
        return TABLE
    return next((candidate for candidate in FORMATS if candidate.module.recognises(source)), TABLE)


def holds_runs(path: str, options: Options) -> bool:
    """Whether a file that was only found in a folder is worth reading. Of a packed one, just the start is unpacked."""
    try:
        with open_source(path, options, head_only=True) as source:
            found = detect(source)
            if found is TABLE:
                return bool(TABLE.module.recognises(source))
            found.read(source)
    except InputError as error:
        return not isinstance(error, UnrecognisedError)
    return True


def marks_its_folder(name: str) -> bool:
    return any(re.fullmatch(candidate.marker, name) for candidate in FORMATS if candidate.marker)


def files_under(top: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """The files to read in a folder and below it, in order. Hidden ones and Office's lock files are left out."""
    for folder, subfolders, names in os.walk(top, onerror=on_error):
        names = sorted(name for name in names if not name.startswith((".", "~$")))
        marker = next(filter(marks_its_folder, names), None)
        subfolders[:] = [] if marker else sorted(name for name in subfolders if not name.startswith("."))
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in ([marker] if marker else names)))
