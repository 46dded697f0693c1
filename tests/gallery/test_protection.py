import logging
import os
import stat

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from biofuse import DamagedRecordError, GalleryError, GalleryKeyError, UnknownSubjectError, Verifier

PERSONAL_TABLES = ("people", "templates", "vectors", "marks")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def on_disk(file):
    return b"".join(contents(file.parent).values())


def test_files_are_private_and_hold_no_name_or_template(open_gallery, file, toy):
    verifier = open_gallery(file)
    verifier.enroll("Alice Liddell", toy=toy(1))
    verifier.verify("Alice Liddell", toy=toy(1))
    vector = verifier._store.require("Alice Liddell").templates["toy"].captures[0]["vector"]
    for secret in (b"Liddell", vector[:3].tobytes(), vector[:4].astype("f2").tobytes()):
        assert secret not in on_disk(file)
    if os.name == "posix":
        assert {stat.S_IMODE(path.stat().st_mode) for path in file.parent.iterdir()} == {0o600}


@pytest.mark.parametrize("wrong", ["missing", "file", "empty", "argument", "variable"])
def test_a_wrong_or_missing_key_changes_nothing(open_gallery, file, toy, wrong, monkeypatch):
    with open_gallery(file) as verifier:
        verifier.enroll("alice", toy=toy(1))
    key_file = file.with_name("people.db.key")
    if wrong == "missing":
        key_file.unlink()
    elif wrong == "variable":
        monkeypatch.setenv("BIOFUSE_KEY", "cd" * 32)
    elif wrong != "argument":
        key_file.write_text("cd" * 32 * (wrong == "file"))
    before = contents(file.parent)
    with pytest.raises(GalleryKeyError, match="key") as raised:
        Verifier(file, key="cd" * 32 if wrong == "argument" else None)
    assert "cdcd" not in str(raised.value)
    assert contents(file.parent) == before


def test_a_given_key_leaves_no_key_file(open_gallery, file, toy, monkeypatch):
    with open_gallery(file, key="correct horse battery") as verifier:
        verifier.enroll("alice", toy=toy(1))
    assert list(contents(file.parent)) == ["people.db"]
    with pytest.raises(GalleryKeyError, match="BIOFUSE_KEY"):
        Verifier(file)
    monkeypatch.setenv("BIOFUSE_KEY", "correct horse battery\n")
    assert open_gallery(file).subjects() == ["alice"]


@pytest.mark.parametrize("key", ["", "secret", "x" * 2000, 1234567890123456])
def test_a_weak_key_is_refused(file, key):
    with pytest.raises(GalleryKeyError, match="12 to 1024"):
        Verifier(file, key=key)
    assert not file.exists()


def _swap(table):
    others = f"SELECT sealed FROM biofuse_{table} AS b WHERE b.person = 2 LIMIT 1"
    return f"UPDATE biofuse_{table} SET sealed = ({others}) WHERE person = 1"


TAMPERING = {
    "cut": "UPDATE biofuse_templates SET sealed = substr(sealed, 2) WHERE person = 1",
    "another's template": _swap("templates"),
    "another's head": _swap("people"),
    "another's history": _swap("marks"),
    "another's salt": "UPDATE biofuse_salts SET salt = (SELECT salt FROM biofuse_salts WHERE person = 2)",
    "one modality removed": "DELETE FROM biofuse_templates WHERE person = 1 AND modality = 'other'",
    "modality renamed": "UPDATE biofuse_templates SET modality = 'x' WHERE person = 1 AND modality = 'toy'",
    "history removed": "DELETE FROM biofuse_marks WHERE person = 1",
}


@pytest.mark.parametrize("statement", TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_detected_and_harms_nobody_else(open_gallery, shared, toy, sql, statement):
    with open_gallery(shared) as verifier:
        verifier.enroll("alice", toy=toy(1), other=toy(1))
        verifier.enroll("bob", toy=toy(2), other=toy(2))
    sql(shared, statement)
    verifier = open_gallery(shared)
    for person in (1, 2):
        with pytest.raises(DamagedRecordError):
            verifier.verify("alice", toy=toy(person), other=toy(person))
    assert verifier.verify("bob", toy=toy(2), other=toy(2))
    assert verifier.identify(toy=toy(2), other=toy(2)).subject == "bob"
    assert len(verifier.gallery.check().faults) == 1
    verifier.delete("alice")
    verifier.enroll("alice", toy=toy(1))
    assert verifier.gallery.check()


def test_a_whole_person_moved_to_another_name_never_matches(open_gallery, shared, toy, sql, caplog):
    with open_gallery(shared) as verifier:
        verifier.enroll("alice", toy=toy(1))
        verifier.enroll("mallory", toy=toy(2))
    [(tag,)] = sql(shared, "SELECT tag FROM biofuse_people WHERE person = 1")
    sql(shared, "DELETE FROM biofuse_people WHERE person = 1")
    sql(shared, "UPDATE biofuse_people SET tag = ?", tag)
    verifier = open_gallery(shared)
    with pytest.raises(DamagedRecordError):
        verifier.verify("alice", toy=toy(2))
    with caplog.at_level(logging.WARNING):
        assert verifier.identify(toy=toy(2)).candidates == ()
    assert "Record 2 " in caplog.text
    assert len(verifier.gallery.check().faults) == 2


def test_a_replaced_template_cannot_be_put_back(open_gallery, file, toy, sql):
    verifier = open_gallery(file)
    verifier.enroll("alice", toy=toy(2))
    [old] = sql(file, "SELECT stamp, sealed FROM biofuse_templates")
    verifier.enroll("alice", replace=True, toy=toy(1))
    sql(file, "UPDATE biofuse_templates SET stamp = ?, sealed = ?", *old)
    with pytest.raises(DamagedRecordError):
        open_gallery(file).verify("alice", toy=toy(2))


@pytest.mark.parametrize("small", [True, False])
def test_delete_leaves_no_trace(open_gallery, file, toy, sql, monkeypatch, small):
    """A small file is rewritten. In a large one, what SQLite may have left has lost its key."""
    if not small:
        monkeypatch.setattr("biofuse.gallery.sql.backends._VACUUMED_BYTES", 0)
    verifier = open_gallery(file, gallery={"exact_up_to": 1})
    verifier.gallery.enroll_many({str(person): {"toy": toy(person)} for person in range(1, 401)})
    traces = []
    for person in range(1, 401, 7):
        assert verifier.identify(toy=toy(person)).subject == str(person)
        found = sql(file, "SELECT salt FROM biofuse_salts WHERE person = ?", person)
        for table in PERSONAL_TABLES if small else ():
            found += sql(file, f"SELECT sealed FROM biofuse_{table} WHERE person = ?", person)
        traces += [blob[:16] for (blob,) in found]
        verifier.delete(str(person))
        assert str(person) not in [match.subject for match in verifier.identify(toy=toy(person)).candidates]
    left = on_disk(file)
    assert [trace for trace in traces if trace in left] == []


def test_the_audit_log_is_pseudonymous_and_delete_unlinks_it(open_gallery, anywhere, toy, clock):
    verifier = open_gallery(anywhere, lockout={"delay_after": 1})
    verifier.enroll("alice", toy=toy(1))
    for person in (1, 2, 1):
        verifier.verify("alice", toy=toy(person))
    verifier.unlock("alice")
    pseudonym = verifier.status("alice").pseudonym
    verifier.delete("alice")
    events = verifier.gallery.audit()
    assert [f"{event.action} {event.outcome}" for event in events] == [
        *("enroll new", "verify accept", "verify reject", "lock delayed", "verify locked"),
        *("unlock done", "delete done"),
    ]
    assert {(event.pseudonym, event.time) for event in events} == {(pseudonym, clock.now)}
    with pytest.raises(UnknownSubjectError):
        verifier.gallery.audit("alice")
    clock.now += 10
    verifier.enroll("alice", toy=toy(1))
    assert [event.pseudonym == pseudonym for event in verifier.gallery.audit("alice")] == [False]
    assert verifier.gallery.prune_audit(clock.now) == 7


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(name=st.text(st.characters(), min_size=1, max_size=40).filter(str.strip))
@example(name="'; DROP TABLE biofuse_people; --")
@example(name="../\x00%s \udc80 \N{RIGHT-TO-LEFT OVERRIDE}")
@example(name="007")
def test_any_name_stays_text(open_gallery, shared, toy, name):
    with open_gallery(shared) as verifier:
        verifier.enroll(name, toy=toy(1))
        assert verifier.subjects() == [name]
        assert verifier.identify(toy=toy(1)).subject == name
        verifier.delete(name)


def test_a_closed_verifier_says_so(open_gallery, anywhere, toy):
    with open_gallery(anywhere) as verifier:
        verifier.enroll("alice", toy=toy(1))
        verifier.verify("alice", toy=toy(1))
    for call in (
        verifier.subjects,
        verifier.gallery.check,
        lambda: verifier.verify("alice", toy=toy(1)),
        lambda: verifier.identify(toy=toy(1)),
        lambda: verifier.compare("alice", toy=toy(1)),
        lambda: verifier.enroll("bob", toy=toy(2)),
        lambda: verifier.delete("alice"),
        lambda: verifier.unlock("alice"),
    ):
        with pytest.raises(GalleryError, match="closed"):
            call()
