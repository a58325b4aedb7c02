"""The bytes of a plain, gzip or zip file, within the size limits."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import PurePosixPath

from obligor.data.limits import check_unpacked
from obligor.errors import ObligorError, listed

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
    if content.startswith(b"\x1f\x8b"):
        return _gunzip(content, name)
    if not is_zip(content):
        return content
    with open_zip(content, name) as archive:
        if "[Content_Types].xml" in archive.namelist():
            return content
        with refusing_damage(name):
            return archive.read(_only_table(archive.namelist(), name))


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
