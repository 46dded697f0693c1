"""Files to text, whichever program saved them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from biofuse.errors import BiofuseError, ReadError
from biofuse.io import limits

WORKBOOKS = {".xlsx", ".xlsm"}
#: In order of preference.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, max_bytes: int, fits: Callable[[str], bool] = bool) -> str:
    """A text file, or a workbook's first sheet that `fits` as tab-separated text. Lines end in a newline."""
    if not path.is_file():
        raise ReadError(f"{path} is not a file.")
    limits.check_size(path, path.stat().st_size, max_bytes)
    if path.suffix.lower() in WORKBOOKS:
        from biofuse.io.tables.workbook import sheet_as_text

        return sheet_as_text(path, fits)
    from charset_normalizer import from_bytes

    fitting = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    best = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if best is None or "\0" in str(best):
        raise ReadError(f"{path} is not text. Check that its suffix is right, or save it as UTF-8.")
    return str(best).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turns the many ways in which a decoding library fails into one line."""
    try:
        yield
    except BiofuseError:
        raise
    except MemoryError:
        raise ReadError(f"{path} needs more memory than there is. Keep a shorter part of it.") from None
    except Exception as error:
        cause = printable(str(error), 200) if isinstance(error, ValueError | OSError) else "it is damaged."
        raise ReadError(f"{path} cannot be read as a {path.suffix} file: {cause}") from error


def printable(text: str, width: int = 300) -> str:
    """Text from a file as one short line that cannot steer a terminal."""
    line = "".join(c if c.isprintable() else "?" for c in " ".join(text[: 4 * width].split()))
    return line if len(line) <= width else f"{line[:width]}..."
