"""A file, a pipe or a compressed file as text that can be read more than once."""

import codecs
import importlib
import io
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from runcast.errors import InputError, RuncastError
from runcast.progress import Progress, silent
from runcast.readers import bounds
from runcast.readers.reading import Options, Reading

_BLOCK = 2**18
_PACKERS = {b"\x1f\x8b": "gzip", **{b"BZh%d" % level: "bz2" for level in range(1, 10)}, b"\xfd7zXZ\0": "lzma"}
_PACKED_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("runcast.cp1252", _as_windows_text)


@dataclass(kw_only=True)
class Source(Reading):
    """An input with bytes. `path` is None for a pipe."""

    file: IO[bytes]
    path: Path | None = None
    progress: Progress = field(default=silent)

    @cached_property
    def size(self) -> int:
        return self.file.seek(0, os.SEEK_END)

    @cached_property
    def first_bytes(self) -> bytes:
        self.file.seek(0)
        return self.file.read(_BLOCK)

    @cached_property
    def last_bytes(self) -> bytes:
        self.file.seek(max(self.size - 4096, 0))
        return self.file.read(4096)

    @cached_property
    def head(self) -> str:
        """The start of the text, by which a format is recognised."""
        return self._decoder(translate=True).decode(self.first_bytes, self.size <= _BLOCK)

    @cached_property
    def first_line(self) -> str:
        return self.head.lstrip("\n").partition("\n")[0]

    def blocks(self, *, translate: bool = True) -> Iterator[str]:
        """The text in pieces; with `translate`, every line ends in a bare newline. Passes may overlap."""
        decoder, position = self._decoder(translate), 0
        while position < self.size:
            self.file.seek(position)
            block = self.file.read(min(_BLOCK, self.size - position))
            position = position + len(block) if block else self.size
            self.progress(position, self.size)
            yield decoder.decode(block, position == self.size)

    def lines(self) -> Iterator[str]:
        """The lines, without their ends."""
        return chain.from_iterable(text.removesuffix("\n").split("\n") for text in self._whole_lines(True))

    def lines_as_written(self) -> Iterator[str]:
        return chain.from_iterable(io.StringIO(text, newline="") for text in self._whole_lines(False))

    @property
    def ends_in_mid_line(self) -> bool:
        return not self.last_bytes.rstrip(b"\0").endswith((b"\n", b"\r"))

    def _whole_lines(self, translate: bool) -> Iterator[str]:
        rest, count = "", 1
        for block in self.blocks(translate=translate):
            if end := max(block.rfind("\n"), block.rfind("\r")) + 1:
                yield rest + block[:end]
                rest, count = "", count + block.count("\n")
            if len(rest := rest + block[end:]) > bounds.LINE_CHARS:
                raise self.error(bounds.TOO_LONG, count)
        if rest:
            yield rest

    def _decoder(self, translate: bool) -> io.IncrementalNewlineDecoder:
        errors = "runcast.cp1252" if self._encoding == "utf-8" else "replace"
        return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)(errors), translate)

    @cached_property
    def _encoding(self) -> str:
        start = self.first_bytes
        if marked := next((name for mark, name in _MARKS.items() if start.startswith(mark)), None):
            return marked
        if self.options.encoding:
            return self.options.encoding
        for name, high_bytes in (("utf-16-le", start[1:200:2]), ("utf-16-be", start[:200:2])):
            if high_bytes.count(0) > len(high_bytes) / 2:
                return name
        try:
            codecs.getincrementaldecoder("utf-8")().decode(start)
        except UnicodeDecodeError:
            if b"\0" not in start:  # as there is in a workbook
                self.warn("it isn't UTF-8, so it was read as Windows-1252. If names look wrong, give --encoding")
        return "utf-8"


@contextmanager
def open_source(
    path: str | os.PathLike[str],
    options: Options | None = None,
    progress: Progress = silent,
    *,
    head_only: bool = False,
) -> Iterator[Source]:
    """A file, or standard input for `-`. What is piped or packed is copied to a temporary file first."""
    is_stdin = os.fspath(path) == "-"
    name = "standard input" if is_stdin else os.fsencode(path).decode(errors="replace")
    with ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if is_stdin else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}.") from None
        if is_pipe := is_stdin or not file.seekable():
            file = stack.enter_context(_copy(name, iter(partial(file.read, _BLOCK), b"")))
        file.seek(0)
        magic = file.read(8)
        if packer := next((packer for mark, packer in _PACKERS.items() if magic.startswith(mark)), None):
            file = stack.enter_context(_copy(name, islice(_unpacked(name, file, packer), 1 if head_only else None)))
        stem = Path(_PACKED_SUFFIX.sub("", name)).stem
        yield Source(
            name,
            options or Options(),
            "stdin" if is_pipe else stem,
            file=file,
            path=None if is_pipe else Path(os.path.abspath(path)),
            progress=progress,
        )


def text_source(name: str, text: str | bytes, options: Options | None = None) -> Source:
    """A program's output, or other text that is in memory already."""
    return Source(name, options or Options(), name, file=io.BytesIO(text.encode() if isinstance(text, str) else text))


@contextmanager
def _copy(name: str, blocks: Iterator[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile(buffering=0) as copy:
        try:
            for block in blocks:
                rest = memoryview(block)
                while rest:
                    rest = rest[copy.write(rest) :]
        except OSError as error:
            raise RuncastError(
                f"{name}: can't copy it to {tempfile.gettempdir()} ({error.strerror}). Set TMPDIR to a roomier folder."
            ) from None
        yield copy


def _unpacked(name: str, file: IO[bytes], packer: str) -> Iterator[bytes]:
    module = importlib.import_module(packer)
    file.seek(0)
    try:
        with module.open(file) as stream:
            while block := stream.read(_BLOCK):
                if bounds.unpacks_too_far(file.tell(), stream.tell()):
                    raise InputError(f"{name}: {bounds.TOO_PACKED}.")
                yield block
    except (EOFError, OSError, getattr(module, "LZMAError", zlib.error)) as error:
        raise InputError(f"{name}: the compressed file is cut off or damaged ({error}). Copy it again.") from None
