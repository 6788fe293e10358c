"""The sheets of an .xlsx file, as rows of values."""

import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from runcast.errors import InputError
from runcast.readers import bounds
from runcast.readers.reading import UnrecognisedError
from runcast.readers.source import Source

_ROWS = 2**20  # all that Excel allows


def sheets(source: Source) -> list[tuple[str, list[tuple[Any, ...]]]]:
    """A formula counts as its last saved result."""
    import openpyxl

    try:
        with zipfile.ZipFile(source.file) as archive, warnings.catch_warnings():
            if "xl/workbook.xml" not in archive.namelist():
                raise UnrecognisedError(f"{source.name}: this is a zip file but no .xlsx. Unpack it, or save as CSV.")
            if bounds.unpacks_too_far(source.size, sum(member.file_size for member in archive.infolist())):
                raise source.error(bounds.TOO_PACKED)
            warnings.simplefilter("ignore")  # of styles and extensions that openpyxl would not write back
            book = openpyxl.load_workbook(source.file, read_only=True, data_only=True)
            return [(sheet.title, list(_rows(source, sheet))) for sheet in book.worksheets]
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip, XML and number parsers raise
        raise source.error(f"the workbook is damaged ({error}). Save it again, or as CSV") from None


def _rows(source: Source, sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state a size that is wrong
    for _, row in zip(range(_ROWS), sheet.iter_rows(values_only=True), strict=False):
        width = len(row)
        while width and row[width - 1] is None:
            width -= 1
        if width > bounds.COLUMNS:
            raise source.error(bounds.TOO_WIDE)
        yield tuple(row[:width])
