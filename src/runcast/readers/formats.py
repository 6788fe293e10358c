"""The formats, and which one a file has. To add one, write its module and add a line to `FORMATS`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from runcast.readers import swf, table, wfformat
from runcast.readers.sacct import from_json as sacct_json
from runcast.readers.sacct import text as sacct
from runcast.readers.source import Source
from runcast.run import Run


class Format(NamedTuple):
    """`recognises` looks at a file's head only. With `whole_folder`, reading one file reads those beside it."""

    title: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Iterator[Run]]
    whole_folder: bool = False


TABLE = Format("plain table", lambda source: True, table.read)
FORMATS = (
    Format("sacct --json", sacct_json.recognises, sacct_json.read),
    Format("WfFormat", wfformat.recognises, wfformat.read),
    Format("sacct", sacct.recognises, sacct.read),
    Format("SWF", swf.recognises, swf.read),
    TABLE,
)


def detect(source: Source) -> Format:
    """The first format that recognises the file. Naming its columns says that it is a plain table."""
    if source.options.columns or source.first_bytes.startswith(b"PK\3\4"):
        return TABLE
    return next(candidate for candidate in FORMATS if candidate.recognises(source))
