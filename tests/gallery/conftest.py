"""Toy modalities, whose samples are their own vectors, and the places where a gallery can be."""

import multiprocessing
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import warnings
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from biofuse import Config, Signal, Verifier
from biofuse.ecg.simulation import simulate_ecg
from biofuse.errors import UnusableSampleError
from biofuse.plugin import Calibration, Modality, discovery
from biofuse.plugin.modality import Finding

WIDTH = 48


class Toy(Modality):
    """A sample's last value is 1 if it is forged. Different people's cosines spread by 1/sqrt(WIDTH)."""

    model_id = "toy-1"
    calibration = Calibration({0.5: 0.0, 0.01: 0.33, 1e-3: 0.43, 1e-6: 0.62, 1e-9: 0.74}, eer=0.01, cohort=30)

    def extract(self, sample):
        values = np.ravel(sample.samples).astype(np.float32)
        if not values.any():
            raise UnusableSampleError("flat", "The sample is flat.")
        return {"vector": values[:-1] / np.linalg.norm(values[:-1]), "_forged": values[-1:]}

    def compare(self, probes, references):
        return probes.stack("vector") @ references.stack("vector").T

    def vector(self, features):
        return features["vector"]

    def liveness(self, features):
        return [Finding("forgery", not features["_forged"][0], "It is judged by its last value.")]

    def mark(self, features):
        return {"start": features["vector"][:4]}

    def repeats(self, mark, earlier):
        return (earlier.stack("start") == mark["start"]).all(axis=1)


class Slow(Toy):
    def vector(self, features):
        return None


class Samples:
    def __init__(self):
        self._captures = iter(range(10**6, 10**9))

    def __call__(self, person, capture=None, noise=0.3, forged=False):
        """A new capture, unless one is named. `person` is a number or a vector."""
        capture = next(self._captures) if capture is None else capture
        own = person if isinstance(person, np.ndarray) else self.of(person)
        return Signal(
            np.append(own + np.random.default_rng([1, capture]).normal(0, noise, WIDTH), forged), 100
        )

    @staticmethod
    def of(person):
        return np.random.default_rng([0, person]).normal(size=WIDTH)


class Clock:
    now = 1_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    """The toy plugins that count as installed when a Verifier is made."""
    kinds = {"toy": Toy, "other": Toy, "slow": Slow}
    real = [point for point in _INSTALLED if point.name == "ecg"]

    def entry_points(group):
        return real + [
            SimpleNamespace(name=name, value=name, load=lambda kind=kind: kind)
            for name, kind in kinds.items()
        ]

    monkeypatch.setattr(discovery, "entry_points", entry_points)
    # A worker process would not know them.
    monkeypatch.setattr("biofuse.engine.administration.run_all", lambda work, jobs, label: map(work, jobs))
    for variable in ("BIOFUSE_KEY", "BIOFUSE_NEW_KEY", "BIOFUSE_IMPORT_KEY", "BIOFUSE_GALLERY"):
        monkeypatch.delenv(variable, raising=False)
    return kinds


_INSTALLED = discovery.entry_points(group=discovery.GROUP)


@pytest.fixture
def toy():
    return Samples()


@pytest.fixture
def ecg():
    return lambda person, capture: simulate_ecg(
        np.random.default_rng([0, person]), np.random.default_rng([1, person, capture])
    )


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "people.db"


@pytest.fixture
def url(server, monkeypatch):
    """An empty PostgreSQL database, with its key in the environment."""
    server.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    monkeypatch.setenv("BIOFUSE_KEY", "ab" * 32)
    return server.url


@pytest.fixture
def pooled(url, server):
    """The same database behind PgBouncer, which gives each transaction the next of two server connections."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if program is None:
        pytest.skip("needs PgBouncer: apt-get install pgbouncer")
    with server.pooler(program) as address:
        yield address


@pytest.fixture(params=["file", "url"])
def shared(request):
    """A gallery that several Verifiers can open."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["memory", "file", "url"])
def anywhere(request):
    return None if request.param == "memory" else request.getfixturevalue(request.param)


@pytest.fixture
def open_gallery(clock):
    """Makes Verifiers that are closed after the test. A dict among the keywords is a table of settings."""
    opened = []

    def open_one(place=None, **keywords):
        tables = {name: keywords.pop(name) for name in list(keywords) if isinstance(keywords[name], dict)}
        opened.append(Verifier(place, clock=clock, config=Config(**tables), **keywords))
        return opened[-1]

    yield open_one
    for verifier in opened:
        verifier.close()


@pytest.fixture
def sql():
    """Runs a statement on a gallery behind biofuse's back."""

    def run(place, statement, *values):
        if isinstance(place, Path):
            import sqlite3

            connection = sqlite3.connect(place, isolation_level=None)
        else:
            import psycopg

            connection, statement = psycopg.connect(place, autocommit=True), statement.replace("?", "%s")
        with closing(connection):
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    return run


@pytest.fixture
def fork():
    """Starts `work(send)` in a forked process, and gives the process and the pipe that `send` writes to."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    context, started = multiprocessing.get_context("fork"), []

    def start(work):
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=work, args=(theirs.send,))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of NumPy's threads
            process.start()
        theirs.close()
        started.append((process, ours))
        return process, ours

    yield start
    for process, pipe in started:
        process.kill()
        process.join()
        pipe.close()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


_POOLER = """
[databases]
postgres = host=127.0.0.1 port={server} pool_size=2
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
server_round_robin = 1
server_reset_query_always = 1
log_connections = 0
log_disconnections = 0
"""


class Server:
    """PostgreSQL on a free loopback port, with its files in a folder of its own."""

    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        password = self._password = secrets.token_hex(8)
        (folder / "password").write_text(password)
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        self._port = _free_port()
        self.url = f"postgresql://biofuse:{password}@127.0.0.1:{self._port}/postgres"
        self._call("initdb", "--no-sync", "--no-locale", "-Ubiofuse", "-Apassword", "--pwfile=password")

    def start(self):
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._call("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self):
        """As in a crash."""
        self._call("pg_ctl", "stop", "--wait", "--mode=immediate")

    def run(self, statement):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def pooler(self, program):
        port = _free_port()
        (self._folder / "users").write_text(f'"biofuse" "{self._password}"\n')
        (self._folder / "pooler.ini").write_text(_POOLER.format(server=self._port, port=port))
        where = {"cwd": self._folder, "user": self._user, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([program, "pooler.ini"], **where) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield self.url.replace(f":{self._port}/", f":{port}/")
            finally:
                process.kill()

    def _call(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
def server():
    pytest.importorskip("psycopg", reason="needs the postgres extra")
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None or os.name != "posix":
        pytest.skip("needs a PostgreSQL server: apt-get install postgresql")
    with tempfile.TemporaryDirectory() as folder:
        running = Server(Path(found).parent, Path(folder))
        running.start()
        yield running
        running.stop()
