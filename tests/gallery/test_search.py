import numpy as np
import pytest

from biofuse import Signal
from biofuse.engine import search
from biofuse.fusion.catalogue import _RULES
from biofuse.gallery import index, store
from biofuse.scoring.evidence import score_of
from biofuse.scoring.matcher import matcher_of

INDEXED = {"lockout": False, "liveness": False, "gallery": {"exact_up_to": 10, "short_list": 8}}
UNSEARCHED = INDEXED | {"gallery": INDEXED["gallery"] | {"find_duplicates": False}}


def fill(verifier, people, **modalities):
    samples = {str(person): {name: make(person) for name, make in modalities.items()} for person in people}
    assert verifier.gallery.enroll_many(samples).enrolled == len(samples)


def best(verifier, **samples):
    found = verifier.identify(top=1, **samples)
    return found.subject, found.candidates[0].subject, pytest.approx(found.score, rel=1e-4), found.threshold


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (store, index, search):
        monkeypatch.setattr(module, "BLOCK", 32)
    monkeypatch.setattr(index, "_PATCHED_AT_MOST", 5)


def test_the_index_agrees_with_exact_search_through_changes(open_gallery, shared, toy, small_blocks):
    indexed, exact = open_gallery(shared, **INDEXED), open_gallery(shared, lockout=False, liveness=False)
    fill(exact, range(100), toy=toy)
    for change in (
        lambda: None,
        lambda: exact.delete("40"),
        lambda: exact.enroll("60", replace=True, toy=[toy(1000), toy(1000)]),
        lambda: fill(exact, range(100, 140), toy=toy),
    ):
        change()
        for person in (0, 31, 32, 40, 60, 99, 139, 1000):
            sample = toy(person)
            assert best(indexed, toy=sample) == best(exact, toy=sample)
    assert len(indexed.identify(top=30, toy=toy(1)).candidates) == 30


@pytest.mark.parametrize("spread", [1, 0.3])
def test_dropping_empty_dimensions_loses_nobody(open_gallery, toy, monkeypatch, spread):
    """Most people differ in ten dimensions only, and may be much alike. One does not fit in."""

    def usual(person):
        return toy(toy.of(0) + spread * toy.of(person) * (np.arange(48) < 10), noise=0)

    monkeypatch.setattr("biofuse.gallery.index._FEWEST_TO_REDUCE", 100)
    verifier = open_gallery(**UNSEARCHED)
    fill(verifier, range(300), toy=usual)
    unusual = toy.of(0) + 0.2 * spread * toy.of(1000) * (np.arange(48) >= 10)
    verifier.enroll("unusual", toy=toy(unusual, noise=0))
    assert best(verifier, toy=toy(unusual, noise=0))[1] == "unusual"
    reduced, whole = verifier._search._index("toy")._blocks[0]
    assert (reduced.vectors.shape, whole.vectors.shape) == ((1, 11, 300), (1, 48, 1))
    verifier.delete("7")
    verifier.enroll("300", toy=usual(300))
    assert [best(verifier, toy=usual(person))[1] for person in (5, 8, 300)] == ["5", "8", "300"]


def test_verify_and_enroll_load_only_the_cohort(open_gallery, file, toy, monkeypatch):
    fill(open_gallery(file), range(100), toy=toy)
    verifier, loaded = open_gallery(file, **UNSEARCHED), []
    load = verifier._store.load
    monkeypatch.setattr(verifier._store, "load", lambda number: loaded.append(number) or load(number))
    for person in range(100, 105):
        verifier.enroll(str(person), toy=toy(person))
        assert verifier.verify(str(person), toy=toy(person))
    cohort = len(loaded)
    assert 20 < cohort <= 30 + 5
    verifier.identify(toy=toy(1))
    assert len(loaded) == cohort + 8


def test_scores_are_those_of_the_whole_gallery_at_once(open_gallery, toy):
    verifier = open_gallery()
    modality = verifier._modalities["toy"]
    enrolled = []
    for number, person in enumerate([0, 0, 0, *range(1, 45)]):
        sample = toy(person)
        verifier.enroll(str(number), toy=sample)
        verifier.compare("0", toy=sample)
        enrolled.append([modality.extract(sample)])
    probe = toy(7, noise=2)
    expected = score_of(matcher_of(modality, enrolled).score([modality.extract(probe)]).evidence[0])
    scores = [verifier.compare(str(number), toy=probe).score for number in range(len(enrolled))]
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)


def test_a_matcher_without_vectors_rescores_a_short_list_or_else_everyone(
    open_gallery, toy, plugins, monkeypatch
):
    verifier = open_gallery(**INDEXED)
    fill(verifier, range(60), toy=toy, slow=toy)
    fill(verifier, [500], slow=toy)
    assert len(verifier.identify(top=100, slow=toy(5)).candidates) == 61
    assert verifier.identify(toy=toy(500), slow=toy(500)).subject == "500"
    compared, compare = [], plugins["slow"].compare
    monkeypatch.setattr(
        plugins["slow"], "compare", lambda *pair: compared.append(len(pair[2])) or compare(*pair)
    )
    assert verifier.identify(toy=toy(5), slow=toy(5)).subject == "5"
    assert 10 + 1 in compared
    assert max(compared) < 60


@pytest.mark.parametrize("fusion", [name for name, rule in _RULES.items() if not rule.needs_training])
def test_every_fusion_names_people_through_the_index(open_gallery, toy, fusion):
    verifier = open_gallery(fusion=fusion, **UNSEARCHED)
    fill(verifier, range(40), toy=toy, other=toy)
    for person, name in [(3, "3"), (39, "39"), (500, None)]:
        assert verifier.identify(toy=toy(person), other=toy(person)).subject == name


def test_wide_vectors_are_searched_page_by_page(open_gallery, toy, monkeypatch):
    monkeypatch.setattr(index, "_PAGE", 16)
    monkeypatch.setattr("biofuse.gallery.index._WIDEST_TO_PACK", 40)
    verifier = open_gallery(**UNSEARCHED)
    fill(verifier, range(40), toy=toy)
    assert [best(verifier, toy=toy(person))[0] for person in (0, 14, 15, 39)] == ["0", "14", "15", "39"]
    assert [len(matrix.numbers) for matrix in verifier._search._index("toy")._blocks[0]] == [15, 16, 9]


def test_the_index_pairs_leads_by_name(open_gallery, ecg):
    def leads(person, capture, *names):
        """Each lead has a shape of its own, and all share a rhythm."""
        shapes = [ecg(person * 2 + (name == "II"), capture).samples.ravel() for name in names]
        return [Signal(shape, 500, [name]) for shape, name in zip(shapes, names, strict=True)]

    verifier = open_gallery(lockout=False, liveness=False, gallery={"exact_up_to": 1, "short_list": 2})
    fill(verifier, range(12), ecg=lambda person: leads(person, 0, "I", "II"))
    fill(verifier, [12], ecg=lambda person: leads(person, 0, "ECG"))
    for person, name in [(3, "I"), (3, "II"), (8, "II"), (8, "ECG"), (12, "I")]:
        assert best(verifier, ecg=leads(person, 1, name)[0])[1] == str(person)
    assert [match.subject for match in verifier.identify(ecg=leads(3, 1, "V1")[0]).candidates] == ["12"]
