"""Read and write whole files, with refusals that name the file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from obligor.errors import ObligorError, nearest, quoted


def require_file(path: Path) -> None:
    """Refuse a path that is not a file."""
    if path.is_dir():
        raise ObligorError(f"{path} is a folder; give a file.")
    if not path.exists():
        # A shared extension alone would make any two short names look alike.
        beside = sorted(path.parent.glob("*"), key=lambda each: (each.suffix == path.suffix, each))
        names = {each.stem: each.name for each in beside}
        match = names.get(nearest(path.stem, names) or "")
        advice = f" Did you mean {quoted(match)}?" if match else ""
        raise ObligorError(f"{path} does not exist.{advice}")


def read_bytes(path: Path) -> bytes:
    """The whole file."""
    require_file(path)
    try:
        return path.read_bytes()
    except OSError as error:
        raise ObligorError(f"Cannot read {path}: {error.strerror}.") from None


def decode(content: bytes, name: str, encoding: str | None = None) -> str:
    """Text from UTF-8, UTF-16 or cp1252, or from the encoding given."""
    from charset_normalizer import from_bytes

    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise not_text(name, encoding, error) from None
    # Tables look like noise to a detector made for prose, so its limit on noise is lifted.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Bytes that are valid UTF-8 are UTF-8, however much they resemble a language in cp1252.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        raise not_text(name)
    return str(match)


def not_text(name: str, encoding: str | None = None, fault: object = None) -> ObligorError:
    """The refusal of bytes that are not in the encoding given, or in any of the usual ones."""
    if encoding is not None:
        return ObligorError(f"Cannot read {name} as {quoted(encoding)}: {fault}.")
    return ObligorError(
        f"{name} is not text in UTF-8, UTF-16 or cp1252. Save it as UTF-8, or set "
        "read.encoding (--encoding)."
    )


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` only if all goes well."""
    path = Path(path).expanduser()
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ObligorError(f"Cannot write {path}: {error.strerror or error}.") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def refuse_to_overwrite(out: Path, force: bool, inputs: Iterable[object] = ()) -> None:
    """An existing file is replaced only with `force`, and never if it is one of the inputs."""
    if not out.exists():
        return
    paths = (Path(each).expanduser() for each in inputs if isinstance(each, str | os.PathLike))
    if any(path.exists() and path.samefile(out) for path in paths):
        raise ObligorError(f"{out} is also an input. Write to another file.")
    if out.is_dir():
        raise ObligorError(f"{out} is a folder. Give the name of a file to write.")
    if not force:
        raise ObligorError(f"{out} exists. Write to another file, or use --force.")
