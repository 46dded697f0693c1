import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing import Barrier
from pathlib import Path
from threading import Barrier as ThreadBarrier

import pytest

from biofuse import (
    AlreadyEnrolledError,
    GalleryError,
    GalleryKeyError,
    Outcome,
    UnknownSubjectError,
    Verifier,
)


def in_threads(work, count=8):
    barrier = ThreadBarrier(count)

    def start(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(start, range(count)))


@pytest.fixture
def in_processes(fork):
    def run(work, count=4):
        barrier = Barrier(count)

        def start(send, number):
            barrier.wait()
            send(work(number))

        pipes = [fork(lambda send, number=number: start(send, number))[1] for number in range(count)]
        return [pipe.recv() for pipe in pipes]

    return run


@pytest.fixture
def all_judge_first(monkeypatch, plugins):
    """Makes eight attempts all read the person before any of them is stored."""
    barrier, extract = ThreadBarrier(8), plugins["toy"].extract

    def wait_and_extract(self, sample):
        barrier.wait()
        return extract(self, sample)

    return lambda: monkeypatch.setattr(plugins["toy"], "extract", wait_and_extract)


def test_attempts_at_once_get_five_guesses(open_gallery, anywhere, toy, all_judge_first):
    verifier = open_gallery(anywhere)
    verifier.enroll("alice", toy=toy(1))
    all_judge_first()
    outcomes = in_threads(lambda number: verifier.verify("alice", toy=toy(2, number)).outcome)
    assert Counter(outcomes) == {Outcome.REJECT: 5, Outcome.LOCKED: 3}


def test_one_recording_offered_at_once_is_accepted_once(open_gallery, anywhere, toy, all_judge_first):
    verifier = open_gallery(anywhere, lockout=False)
    verifier.enroll("alice", toy=toy(1))
    all_judge_first()
    calls = [lambda: verifier.verify("alice", toy=toy(1, 7)), lambda: verifier.identify(toy=toy(1, 7))]
    outcomes = in_threads(lambda number: calls[number % 2]().outcome)
    assert Counter(outcomes) == {Outcome.ACCEPT: 1, Outcome.SPOOF: 7}


def test_threads_share_one_verifier(open_gallery, anywhere, toy):
    verifier = open_gallery(anywhere, update=True, gallery={"exact_up_to": 12})

    def work(thread):
        for person in range(thread * 4, thread * 4 + 4):
            verifier.enroll(str(person), toy=toy(person, 0))
            assert verifier.verify(str(person), toy=toy(person, 1))
            assert verifier.identify(toy=toy(person, 2)).subject == str(person)
        verifier.delete(str(person))

    in_threads(work)
    health = verifier.gallery.check()
    assert (health.people, health.faults) == (24, ())


def test_processes_lose_no_count(open_gallery, shared, toy, in_processes):
    """They use the parent's Verifier, as the workers of a server that forks do."""
    verifier = open_gallery(shared, lockout={"delay_after": 70, "disable_after": 70})
    verifier.enroll("alice", toy=toy(1))
    lists = in_processes(
        lambda n: [verifier.verify("alice", toy=toy(2, 25 * n + i)).outcome for i in range(25)]
    )
    assert sum(map(Counter, lists), Counter()) == {Outcome.REJECT: 70, Outcome.LOCKED: 30}
    assert verifier.status("alice").failures == 70


def test_processes_create_one_gallery_and_take_a_name_once(shared, toy, in_processes):
    def work(number):
        with Verifier(shared) as verifier:
            verifier.enroll(str(number), toy=toy(number))
            try:
                verifier.enroll("alice", toy=toy(9, 0))
            except AlreadyEnrolledError:
                return False, verifier.verify("alice", toy=toy(9, 1)).accepted
            return True, verifier.verify("alice", toy=toy(9, 1)).accepted

    assert [sum(each) for each in zip(*in_processes(work), strict=True)] == [1, 1]
    with Verifier(shared) as verifier:
        assert verifier.subjects() == ["0", "1", "2", "3", "alice"]


@pytest.mark.parametrize("exact_up_to", [1, 1000])
def test_each_sees_the_others_changes_on_its_next_call(open_gallery, shared, toy, exact_up_to):
    ours, theirs = (open_gallery(shared, gallery={"exact_up_to": exact_up_to}) for _ in range(2))
    for person in (7, 8):
        ours.enroll(str(person), toy=toy(person))
    assert ours.identify(toy=toy(7))
    theirs.enroll("alice", toy=toy(1))
    assert ours.verify("alice", toy=toy(1))
    theirs.enroll("alice", replace=True, toy=toy(2))
    assert ours.identify(toy=toy(2)).subject == "alice"
    assert not any(theirs.verify("alice", toy=toy(1)) for _ in range(5))
    assert ours.verify("alice", toy=toy(2)).outcome is Outcome.LOCKED
    theirs.delete("alice")
    with pytest.raises(UnknownSubjectError):
        ours.verify("alice", toy=toy(2))
    assert {match.subject for match in ours.identify(toy=toy(2)).candidates} == {"7", "8"}


def test_someone_deleted_during_a_search_is_not_named(open_gallery, file, toy, plugins, monkeypatch):
    def delete_and_compare(*arguments):
        if "alice" in theirs.subjects():
            theirs.delete("alice")
        return compare(*arguments)

    ours, theirs, compare = open_gallery(file), open_gallery(file), plugins["toy"].compare
    ours.enroll("alice", toy=toy(1))
    ours.enroll("bob", toy=toy(2))
    monkeypatch.setattr(plugins["toy"], "compare", delete_and_compare)
    found = ours.identify(toy=toy(1))
    assert (found.subject, [match.subject for match in found.candidates]) == (None, ["bob"])


def test_a_rotation_reaches_other_verifiers(open_gallery, shared, toy):
    ours, theirs = open_gallery(shared), open_gallery(shared)
    ours.enroll("alice", toy=toy(1))
    theirs.gallery.rotate_key("ef" * 32 if isinstance(shared, str) else None)
    if isinstance(shared, str):  # they were given the old key, and must write nothing under it
        for call in (lambda: ours.enroll("bob", toy=toy(2)), lambda: ours.verify("alice", toy=toy(1))):
            with pytest.raises(GalleryKeyError):
                call()
        ours = open_gallery(shared, key="ef" * 32)
    assert ours.verify("alice", toy=toy(1))
    assert theirs.gallery.check()


def test_a_lost_server_is_an_error_and_the_next_call_recovers(open_gallery, url, server, toy):
    verifier = open_gallery(url)
    verifier.enroll("alice", toy=toy(1))
    assert verifier.verify("alice", toy=toy(1))
    server.stop()
    try:
        for _ in range(2):
            with pytest.raises(GalleryError, match="connects again") as raised:
                verifier.verify("alice", toy=toy(1))
    finally:
        server.start()
    assert url.split(":")[2].split("@")[0] not in str(raised.value)
    assert verifier.verify("alice", toy=toy(1))


def test_a_connection_lost_after_the_match_is_no_accept(open_gallery, url, server, toy, plugins, monkeypatch):
    def cut_and_mark(self, features):
        server.run(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
        return mark(self, features)

    verifier, mark = open_gallery(url), plugins["toy"].mark
    verifier.enroll("alice", toy=toy(1))
    assert verifier.verify("alice", toy=toy(1))
    with monkeypatch.context() as patch:
        patch.setattr(plugins["toy"], "mark", cut_and_mark)
        with pytest.raises(GalleryError):
            verifier.verify("alice", toy=toy(1, 5))
    assert verifier.verify("alice", toy=toy(1, 5))


def test_a_server_needs_a_key_and_may_hold_other_tables(url, server, monkeypatch):
    server.run("CREATE TABLE people (name TEXT)")
    with pytest.raises(GalleryError, match="no gallery"):
        Verifier(url, create=False)
    monkeypatch.delenv("BIOFUSE_KEY")
    with pytest.raises(GalleryKeyError, match="BIOFUSE_KEY"):
        Verifier(url)
    Verifier(url, key="ab" * 32).close()


def test_it_works_behind_a_pooler_that_keeps_no_session(open_gallery, pooled, toy, tmp_path):
    def work(thread):
        verifier, name = open_gallery(pooled, update=True), str(thread)
        verifier.enroll(name, toy=toy(thread, 0))
        for capture in range(1, 9):  # a driver prepares a statement at its fifth use
            assert verifier.verify(name, toy=toy(thread, capture))
        assert verifier.attempt(name).add(toy=toy(thread, 10))
        assert verifier.identify(toy=toy(thread, 11)).subject == name

    in_threads(work, 4)
    verifier = open_gallery(pooled)
    verifier.delete("0")
    verifier.gallery.rotate_key("ef" * 32)
    assert verifier.gallery.backup(tmp_path / "backup.db").people == 3
    assert verifier.gallery.check()


@pytest.mark.parametrize("way", ["url", "variable"])
def test_the_users_search_path_holds(open_gallery, url, server, toy, sql, monkeypatch, way):
    server.run("DROP SCHEMA IF EXISTS doors CASCADE; CREATE SCHEMA doors")
    open_gallery(url).enroll("public", toy=toy(1))
    if way == "variable":
        monkeypatch.setenv("PGOPTIONS", "-csearch_path=doors")
    verifier = open_gallery(url if way == "variable" else f"{url}?options=-csearch_path%3Ddoors")
    verifier.enroll("alice", toy=toy(2))
    assert verifier.subjects() == ["alice"]
    assert sql(url, "SELECT count(*) FROM doors.biofuse_people") == [(1,)]


def test_sqlite_checkpoints_only_while_nobody_can_write(open_gallery, file, toy, monkeypatch):
    """A write at the start of a checkpoint is what loses commits, up to SQLite 3.51.2."""

    def connect(*arguments, **keywords):
        connection = real(*arguments, **keywords)
        connection.set_trace_callback(try_to_write)
        return connection

    def try_to_write(statement):
        if "wal_checkpoint(" in statement:
            with closing(real(file, 0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    seen.append("writable")
                except sqlite3.OperationalError:
                    seen.append("held")

    real, seen = sqlite3.connect, []
    monkeypatch.setattr(sqlite3, "connect", connect)
    monkeypatch.setattr("biofuse.gallery.sql.backends._LOG_BYTES", 100_000)
    verifier = open_gallery(file)
    assert verifier._store.database.rows("PRAGMA wal_autocheckpoint") == [(0,)]
    verifier.enroll("alice", toy=toy(1))
    assert all(verifier.verify("alice", toy=toy(1)) for _ in range(40))
    assert Path(f"{file}-wal").stat().st_size < 150_000
    verifier.delete("alice")
    assert set(seen) == {"held"}
    assert len(seen) > 3
