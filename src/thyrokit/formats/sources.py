"""Inputs, wherever they are: files, folders, standard input and uploads."""

import codecs
import io
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TextIO

from thyrokit.errors import InputError
from thyrokit.formats import limits

_MARKS = {  # UTF-32's mark begins with UTF-16's, so it comes first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254"]  # byte B5 is the micro sign in each
_LITTER = ("Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Document:
    """One input, on disk or in memory. Content that is in memory is never written to disk."""

    name: str
    content: Path | bytes

    def __repr__(self) -> str:  # without the content, which is patient data
        return f"Document({self.name!r})"

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def open(self) -> BinaryIO:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        try:
            return self.content.open("rb")
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from error

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self) -> bytes:
        if self.size > limits.IN_MEMORY:
            raise _too_large(self.name)
        return self.start(self.size)

    def open_text(self, newline: str | None = "") -> TextIO:
        """The decoded content. Line ends are left as they are, unless `newline` is None."""
        return io.TextIOWrapper(self.open(), self.encoding, errors="replace", newline=newline)

    def head(self, size: int = 65536) -> str:
        """The first `size` characters, for recognising a format."""
        with self.open_text() as stream:
            return stream.read(size)

    def text(self) -> str:
        """The whole content, decoded, with its line ends as they are."""
        if self.size > limits.IN_MEMORY:
            raise _too_large(self.name)
        with self.open_text() as stream:
            return stream.read()

    @cached_property
    def encoding(self) -> str:
        start = self.start(4096)
        for mark, encoding in _MARKS.items():
            if start.startswith(mark):
                return encoding
        if b"\0" in start:
            return _likeliest(start, ["utf_16_le", "utf_16_be", "utf_8"])
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self.open() as stream:  # the one micro sign may be on the last line
            while block := stream.read(limits.MIB):
                if stream.tell() > limits.IN_MEMORY:  # enough, or an enormous file would be slow to refuse
                    return "utf-8"
                try:
                    if not block.isascii() or decoder.getstate()[0]:
                        decoder.decode(block)
                except UnicodeDecodeError:
                    lines = [line for line in block.splitlines() if not line.isascii()]
                    return _likeliest(b"\n".join(lines)[:65536], _CODE_PAGES)
        return "cp1252" if decoder.getstate()[0] else "utf-8"


def _likeliest(sample: bytes, encodings: list[str]) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=encodings, preemptive_behaviour=False)
    # A few names and units prove no language, so Western text wins a tie.
    match = min(matches, key=lambda m: (m.chaos, "cp1252" not in m.could_be_from_charset), default=None)
    return match.encoding if match else "cp1252"


Source = str | os.PathLike[str] | Document


def documents(sources: Source | Iterable[Source]) -> list[Document]:
    """The inputs that `sources` name: files, the files in folders (by name), and "-" for standard input."""
    found: list[Document] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | Document) else sources:
        if isinstance(source, Document):
            found.append(source)
        elif os.fspath(source) == "-":
            found.append(_held("standard input", sys.stdin.buffer))
        else:
            try:
                found.extend(_at(Path(source).expanduser()))
            except OSError as error:
                raise InputError(f"Cannot read {os.fspath(source)[:300]}: {error.strerror}.") from error
    return found


def _at(path: Path) -> list[Document]:
    if path.is_file():
        return [Document(str(path), path)]
    if not path.is_dir():  # a pipe can be read only once
        with path.open("rb") as stream:
            return [_held(str(path), stream)]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and file.name not in _LITTER
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError(f"The folder {path} holds no files.")
    return [Document(str(file), file) for file in files]


def _held(name: str, stream: BinaryIO) -> Document:
    held = io.BytesIO()
    while block := stream.read(limits.MIB):
        held.write(block)
        if held.tell() > limits.IN_MEMORY:
            raise _too_large(name)
    return Document(name, held.getvalue())


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is over {limits.IN_MEMORY // limits.MIB} MiB, the most that is read in one piece. "
        "Split it, or give the path of a CSV, JSON Lines or Parquet file, which are read in batches."
    )
