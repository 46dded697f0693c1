"""All that differs between SQLite and PostgreSQL."""

import math
import os
import re
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sql

from biofuse.errors import GalleryError, InputError
from biofuse.extras import require_extra
from biofuse.gallery.sql.database import Database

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


class Sqlite(Database):
    begin_reading = "BEGIN"
    begin_writing = "BEGIN IMMEDIATE"
    errors = sqlite3.Error

    def __init__(self, path: Path | None, timeout: float) -> None:
        self.path, self.in_memory, self._timeout = path, path is None, timeout
        super().__init__(str(path or "in memory"), "sqlite://", creator=self._open, paramstyle="named")

    def _open(self) -> sqlite3.Connection:
        # Opened while it was read-only, a gallery keeps companion files that stay so once it is mended.
        for suffix in ("-wal", "-shm") if self.path is not None and os.access(self.path, os.W_OK) else ():
            if not os.access(f"{self.path}{suffix}", os.W_OK):
                with suppress(OSError):
                    shutil.copymode(str(self.path), f"{self.path}{suffix}")
        # Without mode=rw, SQLite would put an empty file in the place of one that has gone.
        name = ":memory:" if self.path is None else f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(name, self._timeout, uri=True, check_same_thread=False)
        try:
            connection.executescript("PRAGMA secure_delete=ON; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")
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

    def checkpoint(self) -> None:
        with self.lock, suppress(GalleryError):  # it is safe in the log
            if not (self.in_memory or self.is_writing):
                self.rows("PRAGMA wal_checkpoint(PASSIVE)")

    def purge(self, thorough: bool = False) -> None:
        if self.path is None:
            return
        if thorough or self.path.stat().st_size <= _VACUUMED_BYTES:
            self.run("VACUUM")
        deadline = time.monotonic() + self._timeout
        while self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise GalleryError(
                    f"The change is stored, but a long reader keeps the old data in {self.label}-wal."
                    " It goes when the gallery is last closed, or at the next delete."
                )
            time.sleep(0.01)

    def faults(self) -> list[str]:
        return [fault for (fault,) in self.rows("PRAGMA integrity_check") if fault != "ok"]


class Postgres(Database):
    begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ"
    begin_writing = "BEGIN ISOLATION LEVEL READ COMMITTED"

    def __init__(self, url: sql.URL, timeout: float) -> None:
        require_extra("postgres", "psycopg")
        import psycopg

        self.errors = psycopg.Error
        milliseconds = math.ceil(timeout * 1000)
        defaults = {
            "client_encoding": "utf8",
            # Without these, a server that went silent would hang the caller for many minutes.
            "connect_timeout": math.ceil(timeout),
            "tcp_user_timeout": milliseconds,
            "keepalives_idle": math.ceil(timeout),
            "options": f"-c lock_timeout={milliseconds}",
        }
        super().__init__(
            url.set(query={}).render_as_string(hide_password=True),
            url.set(drivername="postgresql+psycopg"),
            connect_args={name: value for name, value in defaults.items() if name not in url.query},
        )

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
    try:
        url = sql.make_url(os.fspath(location))
    except (sql.exc.ArgumentError, ValueError):
        url = None
    if url is not None and scheme[1] == "sqlite":
        return database_at(url.database or None, timeout)
    if url is None or scheme[1] not in ("postgres", "postgresql"):
        raise InputError(
            "A gallery's URL is a str of the form postgresql://user:password@host:port/database."
        )
    return Postgres(url, timeout)
