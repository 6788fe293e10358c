"""Tables that describe things by name: machines, and the samples that a log's runs worked on."""

from collections.abc import Iterator

from runcast.readers.reading import Reading, quoted
from runcast.readers.source import Source
from runcast.readers.table import headers
from runcast.readers.table.cells import cell_reader
from runcast.readers.table.csv_cells import text_of
from runcast.readers.table.grid import CellGrid, read_grid
from runcast.readers.table.spelling import Spelling
from runcast.run import Value

Entry = tuple[int, str, dict[str, Value]]


def read_sheet(source: Source, column: str, asker: str) -> Iterator[Entry]:
    """Each row's number, its cell in `column`, and its other values. `asker` is who wants that column."""
    grid = read_grid(source, lambda row: headers.key(column) in map(headers.key, row))
    return entries_of(grid, source, column, asker)


def entries_of(grid: CellGrid, reading: Reading, column: str, asker: str) -> Iterator[Entry]:
    naming = headers.find_column(column, grid.header, reading, asker)
    spelling = Spelling(grid, reading)
    readers = [
        (index, name, cell_reader(headers.TableColumn(name, "features", name), spelling))
        for index, name in enumerate(map(text_of, grid.header))
        if index != naming and name
    ]
    for line, row in grid.rows():
        if not (entry := text_of(row[naming])):
            raise reading.error(f"the cell in column {grid.header[naming]} is empty. Fill it, or remove the row", line)
        values = {}
        for index, name, read_cell in readers:
            try:
                values[name] = read_cell(row[index])
            except ValueError as error:
                raise reading.error(f"{quoted(row[index])} in column {name} {error}", line) from None
        yield line, entry, {name: value for name, value in values.items() if value is not None}
