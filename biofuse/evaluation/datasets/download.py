"""Fetches a data set's files, each checked against its publisher's list of checksums."""

import logging
import re
import shutil
import tarfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pooch
import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from biofuse.errors import BiofuseError
from biofuse.parallel import tracked

CONNECTIONS = 6
RETRIES = 3
TIMEOUT_SECONDS = 30
MAX_WAIT_SECONDS = 600
MAX_BYTES = 2 << 30

_CHECKSUM = re.compile(r"^([0-9a-f]{64}|[0-9a-f]{32}) +\*?(.+?)\r?$", re.MULTILINE)
# No part starts with a dot or names a drive, so a listed file cannot land outside its folder.
_SAFE_NAME = re.compile(r"(\w[\w .-]*/)*\w[\w .-]*")


class DownloadError(BiofuseError):
    """A data set could not be fetched intact. Running the command again fetches what is missing."""


@dataclass(frozen=True)
class Remote:
    """The files below `url` that match `pattern`, then any that `more` picks once those have come."""

    url: str
    pattern: str
    checksums: str = "SHA256SUMS.txt"
    more: Callable[[Path], Collection[str]] | None = None


class _Patient(Retry):
    """Waits as long as a server asks, or says so if that is too long to sit through."""

    def parse_retry_after(self, retry_after: str) -> float:
        seconds = super().parse_retry_after(retry_after)
        if seconds > MAX_WAIT_SECONDS:
            raise DownloadError(
                f"The server asks for a wait of over {MAX_WAIT_SECONDS // 60} minutes. Run the command again "
                "later: it keeps what it has fetched."
            )
        return seconds


def download(remote: Remote, folder: Path, mirror: str | None = None) -> None:
    """Skips the files that are there and intact. `mirror` is a copy of the publisher's folder."""

    def fetch(name: str) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)  # pooch's own way races between threads
        store.fetch(name, downloader=save)
        if name.endswith(".tar.gz"):
            _unpack(folder / name, folder)

    def fetch_all(names: Collection[str]) -> None:
        with ThreadPool(CONNECTIONS) as pool:  # whose threads do not hold up Ctrl-C
            list(tracked(pool.imap_unordered(fetch, names), "Files", len(names)))

    with fetching(mirror or remote.url, folder, {remote.checksums: None}) as store:
        (folder / remote.checksums).unlink(missing_ok=True)
        fetch(remote.checksums)
        for digest, name in _CHECKSUM.findall((folder / remote.checksums).read_text("utf-8", "replace")):
            if _SAFE_NAME.fullmatch(name):
                store.registry[name] = f"{'sha256' if len(digest) == 64 else 'md5'}:{digest}"
        wanted = [name for name in store.registry if re.fullmatch(remote.pattern, name)]
        if not wanted:
            raise DownloadError(f"{store.base_url}{remote.checksums} lists none of this data set's files.")
        fetch_all(wanted)
        if remote.more:
            fetch_all([name for name in remote.more(folder) if name in store.registry])


@contextmanager
def fetching(url: str, folder: Path, digests: dict[str, str | None]) -> Iterator[pooch.Pooch]:
    """Meanwhile pooch logs only warnings, and not a line for each of thousands of files."""
    pooch.get_logger().addFilter(quiet := lambda record: record.levelno >= logging.WARNING)
    try:
        yield pooch.Pooch(folder, url.rstrip("/") + "/", digests, retry_if_failed=RETRIES)
    except (OSError, ValueError, tarfile.TarError) as error:
        raise DownloadError(f"The download into {folder} failed: {error}") from error
    finally:
        pooch.get_logger().removeFilter(quiet)


def save(url: str, target: str, _: pooch.Pooch) -> None:
    """Waits as long as a busy server asks. pooch retries a broken transfer, but not a `DownloadError`."""
    passing = 429, 500, 502, 503, 504
    busy = _Patient(RETRIES, status_forcelist=passing, backoff_factor=1, raise_on_status=False)
    with requests.Session() as session, Path(target).open("wb") as file:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=busy))
        try:
            response = session.get(url, stream=True, timeout=TIMEOUT_SECONDS)
        except requests.RequestException as error:
            raise DownloadError(f"{url} cannot be reached. Check the address and the connection.") from error
        with response:
            if not response.ok:
                raise DownloadError(
                    f"{url} could not be fetched: the server answered {response.status_code}."
                )
            for chunk in response.iter_content(1 << 16):
                file.write(chunk)
                if file.tell() > MAX_BYTES:
                    raise DownloadError(f"{url} is over the limit of {MAX_BYTES >> 30} GiB.")


def _unpack(archive: Path, folder: Path) -> None:
    """Plain files with safe names only, which pooch's own unpacking does not ensure before Python 3.12."""
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            data = members.extractfile(member) if member.isfile() else None
            if data and _SAFE_NAME.fullmatch(member.name):
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / member.name).open("wb") as file:
                    shutil.copyfileobj(data, file)
