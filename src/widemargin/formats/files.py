"""Getting bytes from and to the disk, with errors that name the file."""

import gzip
import os
import secrets
import zlib
from pathlib import Path

from widemargin.errors import InputError


def read_bytes(path: Path) -> bytes:
    """Return the file's content, unpacked if it is gzipped."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}.") from None


def require_writable(path: Path, *inputs: Path) -> None:
    """Refuse an output that could not be written, or that would replace one of the inputs."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"Cannot write {path}: that would replace an input file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path if _is_stream(path) else path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")


def write_atomically(path: Path, content: bytes) -> None:
    """Write the file whole or not at all: a full disk or a kill leaves an older one unharmed."""
    try:
        if _is_stream(path):
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which must be written to rather than replaced."""
    return path.exists() and not path.is_file()


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".widemargin-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
