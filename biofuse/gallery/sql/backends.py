"""All that differs between SQLite and PostgreSQL."""

import math
import os
import re
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import sqlalchemy as sql

from biofuse.errors import GalleryError, InputError, require_extra
from biofuse.gallery.sql.database import Database, tidying

_ADVICE = {
    "SQLITE_BUSY": "Another process holds it; try again.",
    "SQLITE_CANTOPEN": "Check the path, and that you may write the file and its folder.",
    "SQLITE_CORRUPT": "The file is damaged or cut short; restore a backup.",
    "SQLITE_FULL": "Free some space and try again.",
    "SQLITE_IOERR": "Check that the disk has room and is healthy.",
    "SQLITE_NOTADB": "It is not a biofuse gallery; check the path.",
    "SQLITE_READONLY": "The file and its folder must be writable, since every attempt is counted.",
}
#: Rewriting a file up to this size takes a moment, and clears even the ciphertext that SQLite left behind.
_VACUUMED_BYTES = 4 << 20
#: SQLite's default, which galleries keep.
PAGE_BYTES = 4096
#: The write-ahead log is moved into the main file when it outgrows this.
_LOG_BYTES = 4 << 20
#: How long a purge waits for readers, and how often it is tried again after that.
_PURGE_SECONDS, _PURGE_AGAIN_SECONDS = 1.0, 5.0
_PRAGMAS = f"""
    PRAGMA secure_delete=ON; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;
    PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit={_LOG_BYTES}
"""


class Sqlite(Database):
    begin_reading = "BEGIN"
    begin_writing = "BEGIN IMMEDIATE"
    errors = sqlite3.Error

    def __init__(self, path: Path | None, timeout: float) -> None:
        self.path, self.in_memory, self._timeout = path, path is None, timeout
        self._opened: tuple[int, int] | None = None
        #: When to try again to empty a log that still holds what was deleted.
        self._purge_again: float | None = None
        super().__init__(str(path or "in memory"), "sqlite://", creator=self._own, paramstyle="named")

    def twin(self) -> Self:
        return type(self)(self.path, self._timeout)

    def _own(self) -> sqlite3.Connection:
        self._require_same_file()
        connection = self._open()
        self._opened = None if self.path is None else _identity(self.path)
        return connection

    def _require_same_file(self) -> None:
        """SQLite goes on writing to a removed file, and would apply its log to one put in its place."""
        if self.path is not None and self._opened not in (None, _identity(self.path)):
            raise GalleryError(
                f"{self.label} was removed or replaced while in use, so nothing was stored."
                " Restore it, and make a new Verifier."
            )

    def _open(self) -> sqlite3.Connection:
        # Opened while it was read-only, a gallery keeps companion files that stay so once it is mended.
        for suffix in ("-wal", "-shm") if self.path is not None and os.access(self.path, os.W_OK) else ():
            if not os.access(f"{self.path}{suffix}", os.W_OK):
                with suppress(OSError):
                    shutil.copymode(str(self.path), f"{self.path}{suffix}")
        # Without mode=rw, SQLite would put an empty file in the place of one that has gone.
        name = ":memory:" if self.path is None else f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(name, timeout=self._timeout, uri=True, check_same_thread=False)
        try:
            connection.executescript(_PRAGMAS)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def explain(self, error: BaseException | None) -> str:
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        return f"{error}. {_ADVICE.get(code, 'Run `biofuse gallery check`.')}"

    def prepare(self) -> None:
        """With a write-ahead log, a commit is one flush, and readers never wait."""
        if self.in_memory or self.rows("PRAGMA journal_mode") == [("wal",)]:
            return
        deadline = time.monotonic() + self._timeout
        while self.path is not None and os.access(self.path, os.W_OK):
            try:
                self.rows("PRAGMA journal_mode=WAL")
                return
            except GalleryError as error:
                # SQLite does not wait here for others who are opening the file too.
                if _ADVICE["SQLITE_BUSY"] not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def before_commit(self) -> None:
        self._require_same_file()

    def after_commit(self) -> None:
        if self._purge_again is not None and time.monotonic() > self._purge_again:
            self.empty_log()
        elif self._log_bytes() > _LOG_BYTES:
            self.checkpoint()

    def checkpoint(self) -> None:
        self._checkpoint()

    def purge(self, thorough: bool = False) -> None:
        if self.path is None:
            return
        with tidying("Rewriting the file, which clears what was replaced or erased,"):
            if thorough or self.path.stat().st_size <= _VACUUMED_BYTES:
                self.run("VACUUM")
        deadline = time.monotonic() + min(self._timeout, _PURGE_SECONDS)
        while not self.empty_log() and time.monotonic() < deadline:
            time.sleep(0.02)

    def empty_log(self) -> bool:
        """The first write after a complete checkpoint starts the log afresh, and may cut off the rest.

        A TRUNCATE checkpoint would keep every writer waiting for as long as anyone reads.
        """
        with self.lock:
            self._purge_again = time.monotonic() + _PURGE_AGAIN_SECONDS
            if self._checkpoint():
                with suppress(GalleryError):
                    self.rows("PRAGMA journal_size_limit=0")
                    self.run("PRAGMA user_version=0")
                    self.rows(f"PRAGMA journal_size_limit={_LOG_BYTES}")
            if self._log_bytes() < 2 * PAGE_BYTES:  # that one page, and the headers
                self._purge_again = None
            return self._purge_again is None

    def _checkpoint(self) -> bool:
        """Whether the whole log reached the main file. What did not is safe in the log.

        Up to 3.51.2, SQLite can lose commits if one connection writes just as another starts a checkpoint
        (sqlite.org/wal.html#walresetbug). So it never makes one by itself, and this one holds the write lock.
        """
        with self.lock, suppress(GalleryError, sqlite3.Error):
            if not (self.in_memory or self._in_transaction):
                with closing(self._open()) as other:
                    self.run(self.begin_writing)
                    try:
                        busy, pages, moved = other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                    finally:
                        self.run("ROLLBACK")
                return not busy and pages == moved
        return False

    def _log_bytes(self) -> int:
        try:
            return 0 if self.in_memory else os.stat(f"{self.path}-wal").st_size  # noqa: PTH116
        except OSError:
            return 0

    def faults(self) -> list[str]:
        return [fault for (fault,) in self.rows("PRAGMA integrity_check") if fault != "ok"]


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        found = path.stat()
        return found.st_dev, found.st_ino
    return None


class Postgres(Database):
    """It keeps nothing in the session, so a pooler may give each transaction another server connection."""

    def __init__(self, url: sql.URL, timeout: float) -> None:
        import psycopg

        self.errors = psycopg.Error
        milliseconds = math.ceil(timeout * 1000)
        patience = f"SET LOCAL lock_timeout = {milliseconds}"
        self.begin_reading = f"BEGIN ISOLATION LEVEL REPEATABLE READ; {patience}"
        self.begin_writing = f"BEGIN ISOLATION LEVEL READ COMMITTED; {patience}"
        self._url, self._timeout = url, timeout
        defaults = {
            "client_encoding": "utf8",
            # Without these, a server that went silent would hang the caller for many minutes.
            "connect_timeout": math.ceil(timeout),
            "tcp_user_timeout": milliseconds,
            "keepalives_idle": math.ceil(timeout),
            "prepare_threshold": None,
        }
        super().__init__(
            unquote(url.difference_update_query(set(url.query) - {"host", "port"}).render_as_string()),
            url.set(drivername="postgresql+psycopg"),
            connect_args={name: value for name, value in defaults.items() if name not in url.query},
        )

    def twin(self) -> Self:
        return type(self)(self._url, self._timeout)

    def explain(self, error: BaseException | None) -> str:
        cause = str(error).partition("\n")[0].rstrip(".")  # later lines may quote a row
        return f"{cause}. Check the server; the next call connects again."

    def exclude_other_openers(self) -> None:
        self.run("SELECT pg_advisory_xact_lock(hashtext('biofuse'))")


def database_at(location: str | os.PathLike[str] | None, timeout: float) -> Database:
    if location is None or location == ":memory:":
        return Sqlite(None, timeout)
    if not isinstance(location, str | os.PathLike) or not str(location).strip() or "\0" in str(location):
        raise InputError(f"A gallery is a path, a PostgreSQL URL or None, not {location!r:.60}.")
    # A URL that went through pathlib has lost a slash.
    scheme = re.match(r"(\w\w+)(\+\w+)?:/", os.fspath(location))
    if scheme is None:
        return Sqlite(Path(location).resolve(), timeout)
    with suppress(sql.exc.ArgumentError, ValueError):
        if scheme[1] == "sqlite":
            return database_at(sql.make_url(os.fspath(location)).database or None, timeout)
        if scheme[1] in ("postgres", "postgresql"):
            return Postgres(_server_url(os.fspath(location)), timeout)
    raise InputError("A gallery's URL is a str of the form postgresql://user:password@host:port/database.")


def _server_url(text: str) -> sql.URL:
    """SQLAlchemy's parser takes any password as typed, but only libpq's takes several hosts or a socket."""
    require_extra("postgres", "psycopg")
    import psycopg

    with suppress(sql.exc.ArgumentError, ValueError):
        if not re.search("[,%]", (url := sql.make_url(text)).host or ""):
            return url
    try:
        parts: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(f"postgresql:{text.partition(':')[2]}")
    except psycopg.Error:  # its message would quote the password
        raise ValueError from None
    user, password, database = (parts.pop(name, None) for name in ("user", "password", "dbname"))
    return sql.URL.create("postgresql", user, password, database=database, query=parts)
