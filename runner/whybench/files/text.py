"""Bytes to text: compression, encodings and line endings."""

import gzip
import io
import re
import warnings
import zlib
from contextlib import suppress
from pathlib import Path

from whybench.errors import BadInput, WhybenchWarning
from whybench.files.values import place
from whybench.units import format_bytes

MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
MAX_VALUES = 50 * MAX_ROWS

_SAVE_AS_UTF8 = "Save it again as UTF-8 text (in a spreadsheet: CSV UTF-8)."
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
]


def read_text(path: Path, *, max_bytes: int = MAX_BYTES) -> str:
    """Return a file's text, unpacked if it is gzipped, with every line ending as a line feed."""
    text = _decode(_read_bytes(path, max_bytes), path)
    if "\0" in text:
        where = place(path, text.count("\n", 0, text.index("\0")) + 1)
        raise BadInput(f"{where} holds binary data (a zero byte), not text.", _SAVE_AS_UTF8)
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined end to end have a mark at each seam. Ctrl-Z ends a DOS file.
    return text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")


def starts_with(path: Path, signature: bytes) -> bool:
    # Whichever reader comes next says why a file cannot be read. A pipe can be read only once.
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(signature)) == signature
    return False


def check_rows(rows: int, path: Path) -> None:
    if rows > MAX_ROWS:
        raise BadInput(f"{path} has over {MAX_ROWS:,} rows, which is the limit.", "Split it.")


def check_values(text: str, path: Path, one_value: str, start: int = 0) -> None:
    """Refuse text with too many values, before parsing makes an object of 100 bytes for each.

    `one_value` is a pattern that matches from one value to the next, and never backtracks.
    """
    if len(text) <= MAX_VALUES:
        return
    if re.compile(f"(?:{one_value}){{{MAX_VALUES + 1}}}+", re.DOTALL).match(text, start):
        raise BadInput(
            f"{path} has over {MAX_VALUES:,} values or cells, which is the limit.",
            "Check that it is the file you meant. Remove the columns that you can, or split it.",
        )


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if content.startswith(b"\x1f\x8b") and len(content) <= max_bytes:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(max_bytes + 1)
    except FileNotFoundError:
        raise BadInput(f"{path} does not exist.", "Check the path and its spelling.") from None
    except IsADirectoryError:
        raise BadInput(f"{path} is a folder.", "Name a file in it.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInput(
            f"{path} is a damaged or cut-off gzip file.", "Download or pack it again."
        ) from None
    except OSError as error:
        raise BadInput(
            f"{path} cannot be read: {error.strerror}.", "Check the path and its permissions."
        ) from None
    if len(content) > max_bytes:
        raise BadInput(
            f"{path} is too large: the limit is {format_bytes(max_bytes)}, once unpacked.",
            "Check that it is the file you meant, or split it.",
        )
    return content


def _decode(content: bytes, path: Path) -> str:
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return content.decode()
    import chardet  # only now, since its 25 MB would stay in the runner beside the model

    found = chardet.detect(
        content, include_encodings=_ENCODINGS, max_bytes=len(content) or 1, compat_names=False
    )
    encoding = found["encoding"] or "cp1252"  # a control character can pass for binary
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        where = place(path, content.count(b"\n", 0, error.start) + 1)
        cause = f"{where}: this is binary data, or text in neither Unicode nor Windows-1252."
        raise BadInput(cause, _SAVE_AS_UTF8) from None
    # No library can tell a short text in another code page from one in Windows-1252.
    if (
        encoding == "cp1252"
        and "\0" not in text
        and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text))
    ):
        message = (
            f"{path} is not UTF-8, so it was read as Windows-1252, with words such as "
            f"'{word[0]}'. If that is wrong, save it as UTF-8."
        )
        warnings.warn(message, WhybenchWarning, stacklevel=1)
    return text
