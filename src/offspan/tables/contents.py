"""A file's bytes and its lines, within the limits on what is read whole."""

import io
import math
from pathlib import Path

import charset_normalizer

from offspan.errors import OffspanError, require

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50_000_000

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_whole_file(path: Path) -> bytes:
    """The bytes of a file of at most `MAX_FILE_BYTES`."""
    try:
        check_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    check_size(len(content), str(path))  # a pipe's size is not known ahead
    return content


def unreadable(path: str | Path, error: OSError) -> OffspanError:
    """The error for a file that cannot be opened."""
    return OffspanError(f"Cannot read {path}: {error.strerror}. Check the path.")


def check_size(size: int, source: str) -> None:
    """Refuse a file of this many bytes if it is too large to hold in memory."""
    require(
        size <= MAX_FILE_BYTES, f"{source} is larger than {MAX_FILE_BYTES // 2**20} MiB. Split it."
    )


def check_unpacked(source: str, size: int = 0, cells: int = 0) -> None:
    """Refuse a packed or sparse file that would grow too large in memory."""
    if size > MAX_UNPACKED_BYTES or cells > MAX_CELLS:
        raise OffspanError(
            f"{source} unpacks to over {MAX_UNPACKED_BYTES // 2**20:,} MiB or {MAX_CELLS:,} cells. "
            "Split it, or remove columns."
        )


def decode_lines(content: bytes, source: str) -> list[str]:
    """The lines of a file in UTF-8, UTF-16 or Windows-1252, each with its own ending."""
    # `str.splitlines` would also cut at form feeds and U+2028, which comments may hold.
    return io.StringIO(_decode(content, source), newline="").readlines()


def _decode(content: bytes, source: str) -> str:
    # The library ranks by how tidy the text looks. Comments are not tidy, and it takes some short
    # UTF-8 files for Windows-1252, so ask for every valid reading and keep the strictest.
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    require(bool(readings), f"{source} is not a text file. Save it as CSV in UTF-8, or as XLSX.")
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))
