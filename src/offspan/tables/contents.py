"""A file's bytes and its lines of text, within the limits on what is held in memory."""

import gzip
import io
import math
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from offspan.errors import OffspanError, require, warn

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50_000_000
STANDARD_INPUT = "standard input"
NOT_UTF_8 = "the text is not UTF-8. Save the file as UTF-8."

_SURROGATE = re.compile("[\ud800-\udfff]")
_GZIP = b"\x1f\x8b"
_OTHER_ENCODINGS = {"utf_16": "UTF-16", "cp1252": "Windows-1252"}


@contextmanager
def opened(path: Path | None) -> Iterator[io.BufferedReader]:
    """The bytes of a file, or of standard input for `None`. A gzip file is unpacked."""
    source = path or STANDARD_INPUT
    try:
        # Not `sys.stdin`: Python aborts at exit while another thread is waiting to read from that.
        with open(path or sys.stdin.fileno(), "rb", closefd=path is not None) as file:
            is_packed = file.peek().startswith(_GZIP)
            yield io.BufferedReader(gzip.GzipFile(fileobj=file)) if is_packed else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise OffspanError(f"Cannot unpack {source}. It is damaged, so get it again.") from error
    except OSError as error:
        raise OffspanError(f"Cannot read {source}: {error.strerror}. Check the path.") from error


def read_bytes(path: Path) -> bytes:
    """All of a file of at most `MAX_FILE_BYTES`."""
    with opened(path) as stream:
        check_size(path.stat().st_size, str(path))
        return read_rest(stream, str(path))


def read_rest(stream: io.BufferedReader, source: str) -> bytes:
    """All that is left in a stream, if that is at most `MAX_FILE_BYTES`."""
    content = stream.read(MAX_FILE_BYTES + 1)
    check_size(len(content), source)
    return content


def read_lines(path: Path) -> list[str]:
    """The lines of a text file in UTF-8, UTF-16 or Windows-1252, each with its own ending."""
    return list(decoded(utf8_lines(io.BytesIO(read_bytes(path)), str(path)), str(path)))


def utf8_lines(stream: io.BufferedReader | io.BytesIO, source: str) -> Iterator[str]:
    """Lines as they arrive, with their endings. Bytes that are not UTF-8 become surrogates."""
    text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
    return _whole_lines(iter(lambda: text.readline(MAX_FILE_BYTES + 1), ""), source)


def _whole_lines(pieces: Iterator[str], source: str) -> Iterator[str]:
    """A lone carriage return ends a line only in a file whose first line ends with one."""
    waiting: list[str] = []
    size, is_text = 0, None
    for piece in pieces:
        if (size := size + len(piece)) > MAX_FILE_BYTES:
            check_size(size, f"A line of {source}")
        if is_text is None:
            is_text = piece[-1] != "\r"
        if is_text and piece[-1] == "\r":
            waiting.append(piece)
            continue
        yield "".join([*waiting, piece]) if waiting else piece
        waiting, size = [], 0
    if waiting:
        yield "".join(waiting)


def decoded(lines: Iterator[str], source: str) -> Iterator[str]:
    """The lines from `utf8_lines`, in the encoding of the first one that is not plain ASCII.

    So a stray byte later in a UTF-8 file spoils only its own line.
    """
    for line in lines:
        if is_damaged(line):
            yield from _decode(joined(line, lines, source).encode(errors="surrogateescape"), source)
            return
        yield line
        if not line.isascii():
            yield from lines


def is_damaged(text: str) -> bool:
    """Whether a text has half of a character, or a byte that `utf8_lines` could not decode."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def mended(text: str) -> str:
    """A damaged text with U+FFFD in each damaged place, so that offsets stay as they were."""
    return type(text)(_SURROGATE.sub("\ufffd", text))


def joined(first: str, lines: Iterator[str], source: str) -> str:
    """Lines as one string, for what cannot be read line by line."""
    parts, size = [first], len(first)
    for line in lines:
        parts.append(line)
        if (size := size + len(line)) > MAX_FILE_BYTES:
            check_size(size, source)
    return "".join(parts)


def unzip(content: bytes, source: str) -> tuple[bytes, str] | None:
    """The one file in an archive, and its name. `None` for a workbook, which is an archive too."""
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if "[Content_Types].xml" in archive.namelist():
                check_unpacked(source, sum(member.file_size for member in archive.infolist()))
                return None
            members = [
                member
                for member in archive.infolist()
                # macOS adds hidden files to the archives that it makes.
                if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
            ]
            require(
                len(members) == 1,
                f"{source} is an archive of {len(members)} files. "
                "Give one CSV, TSV, JSON Lines, XLSX or Parquet file, zipped or not.",
            )
            name = f"{members[0].filename} in {source}"
            check_size(members[0].file_size, name)
            return archive.read(members[0]), name
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise OffspanError(f"Cannot unzip {source}. It is damaged, so get it again.") from error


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


def _decode(content: bytes, source: str) -> Iterator[str]:
    from charset_normalizer import from_bytes  # slow to import

    # Comments are untidy, so the library must not refuse a reading for looking so.
    readings = from_bytes(
        content, cp_isolation=list(_OTHER_ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise OffspanError(f"{source} is not a text file. Save it as CSV in UTF-8, or as XLSX.")
    strictest = min(readings, key=lambda each: each.encoding != "utf_16")
    warn(
        f"{source} is not UTF-8, so it is read as {_OTHER_ENCODINGS[strictest.encoding]}. "
        "If letters look wrong, save it as UTF-8."
    )
    # `str.splitlines` would also cut at form feeds and U+2028, which comments may hold.
    return _whole_lines(io.StringIO(str(strictest), newline=""), source)
