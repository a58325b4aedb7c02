"""The bytes of a plain, gzip or zip file, within the size limits."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, BytesIO, RawIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Any

from obligor.data.limits import check_unpacked
from obligor.engine.passes import advance
from obligor.errors import ObligorError, listed

_GZIP = b"\x1f\x8b"
_WORKBOOK_PART = "[Content_Types].xml"
# A gzip file does not say how much it holds.
_USUAL_PACKING_RATIO = 4
_CHUNK_BYTES = 2**24
_TABLE_SUFFIXES = {".csv", ".tsv", ".psv", ".tab", ".parquet", ".xlsx"}


def is_zip(content: bytes) -> bool:
    """Whether the bytes are a zip archive, as an .xlsx file also is."""
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn whatever a damaged archive raises into one refusal."""
    try:
        yield
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise ObligorError(f"{name} is damaged, cut short or encrypted: {error}.") from None


def open_zip(content: bytes, name: str) -> zipfile.ZipFile:
    """An archive whose unpacked size is within the limit."""
    with refusing_damage(name):
        archive = zipfile.ZipFile(BytesIO(content))
    check_unpacked(name, len(content), sum(member.file_size for member in archive.infolist()))
    return archive


def unpack(content: bytes, name: str) -> bytes:
    """The one table inside, or the bytes as they are if they are not packed."""
    if content.startswith(_GZIP):
        return _gunzip(content, name)
    if not is_zip(content):
        return content
    with open_zip(content, name) as archive:
        if _WORKBOOK_PART in archive.namelist():
            return content
        with refusing_damage(name):
            return archive.read(_only_table(archive.namelist(), name))


class Unpacking(RawIOBase):
    """What `unpack` would give, read a little at a time."""

    def __init__(self, path: Path, name: str, opened: ExitStack) -> None:
        try:
            self._file = opened.enter_context(path.open("rb"))
        except OSError as error:
            raise ObligorError(f"Cannot read {path}: {error.strerror}.") from None
        self._name, self._read = name, 0
        self._packed = self.likely_size = path.stat().st_size
        self._inside: IO[bytes] | gzip.GzipFile = self._file
        start = self._file.peek(4)
        with refusing_damage(name):
            if start.startswith(_GZIP):
                self._inside = opened.enter_context(gzip.GzipFile(fileobj=self._file))
                self.likely_size *= _USUAL_PACKING_RATIO
            elif is_zip(start):
                archive = opened.enter_context(zipfile.ZipFile(self._file))
                self._file.seek(0)
                if _WORKBOOK_PART not in archive.namelist():
                    member = archive.getinfo(_only_table(archive.namelist(), name))
                    self._inside = opened.enter_context(archive.open(member))
                    self.likely_size = member.file_size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with refusing_damage(self._name):
            chunk = self._inside.read(len(buffer))
        buffer[: len(chunk)] = chunk
        self._read += len(chunk)
        check_unpacked(self._name, self._packed, self._read, streamed=True)
        advance(self._file.tell() / max(self._packed, 1))
        return len(chunk)


@contextmanager
def unpacking(path: Path, name: str) -> "Iterator[BufferedReader[Unpacking]]":
    """The one table inside a file, or the file itself, as a stream of bytes."""
    with ExitStack() as opened:
        yield opened.enter_context(BufferedReader(Unpacking(path, name, opened), 2**16))


def _gunzip(content: bytes, name: str) -> bytes:
    unpacked = BytesIO()
    with refusing_damage(name), gzip.GzipFile(fileobj=BytesIO(content)) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            unpacked.write(chunk)
            check_unpacked(name, len(content), unpacked.tell())
    return unpacked.getvalue()


def _only_table(members: list[str], name: str) -> str:
    files = [
        member
        for member in members
        if not member.endswith("/")
        and not member.startswith("__MACOSX/")
        and not PurePosixPath(member).name.startswith(".")
    ]
    tables = [each for each in files if PurePosixPath(each).suffix.lower() in _TABLE_SUFFIXES]
    found = tables or files
    if not found:
        raise ObligorError(f"{name} is empty.")
    if len(found) > 1:
        raise ObligorError(f"{name} holds several files: {listed(found)}. Unpack the one to read.")
    return found[0]
