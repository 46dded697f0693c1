import numpy as np
import pytest

from biofuse import InputError


def test_it_is_off_unless_asked_for_and_needs_liveness(open_gallery, toy):
    for keywords in ({}, {"update": True, "liveness": False}):
        verifier = open_gallery(**keywords)
        verifier.enroll("alice", toy=toy(1))
        assert verifier.verify("alice", toy=toy(1))
        assert verifier.status("alice").updates == 0


def test_an_update_follows_the_person_and_rolls_back(open_gallery, anywhere, toy):
    verifier = open_gallery(anywhere, update={"enabled": True, "keep": 3})
    verifier.enroll("alice", toy=toy(1))
    older = toy.of(1) + toy.of(9)
    probe = toy(older)
    before = verifier.compare("alice", toy=probe).score
    assert all(verifier.verify("alice", toy=toy(older)) for _ in range(5))
    status = verifier.status("alice")
    assert (status.updates, dict(status.captures)) == (3, {"toy": 1})
    assert verifier.compare("alice", toy=probe).score > before + 10
    assert (verifier.rollback("alice", 1), verifier.status("alice").updates) == (1, 2)
    assert (verifier.rollback("alice"), verifier.rollback("alice")) == (2, 0)
    assert verifier.compare("alice", toy=probe).score == before
    assert verifier.gallery.check()
    with pytest.raises(InputError, match="steps"):
        verifier.rollback("alice", 0)


def test_only_a_confident_live_accept_updates(open_gallery, toy):
    verifier = open_gallery(update={"enabled": True, "margin": 40})
    verifier.enroll("alice", toy=toy(1, 0))
    assert 30 < verifier.verify("alice", toy=toy(toy.of(1) * 0.65 + toy.of(9))).score < 70
    for sample in (toy(2), toy(1, forged=True), toy(1, 0)):
        assert not verifier.verify("alice", toy=sample)
    assert verifier.status("alice").updates == 0


def test_a_loose_threshold_does_not_loosen_updates(open_gallery, toy):
    verifier = open_gallery(update=True, target_fmr=0.05)
    verifier.enroll("alice", toy=toy(1, noise=0))
    across = toy.of(2) - toy.of(1) * (toy.of(2) @ toy.of(1)) / (toy.of(1) @ toy.of(1))
    result = verifier.verify("alice", toy=toy(toy.of(1) * 0.4 + across, noise=0))
    assert result.threshold + 3 < result.score < 33
    assert verifier.status("alice").updates == 0


def test_small_steps_cannot_drag_a_template_to_an_impostor(open_gallery, toy):
    """Each sample is close to the one before, which without an anchor would lead all the way."""
    verifier = open_gallery(update=True, lockout=False)
    verifier.enroll("alice", toy=toy(1, noise=0))
    alice, mallory = toy.of(1), toy.of(2) - toy.of(1)
    for share in np.linspace(0.01, 1, 100):
        verifier.verify("alice", toy=toy((1 - share) * alice + share * mallory, noise=0.05))
    assert verifier.status("alice").updates == 5
    assert not verifier.verify("alice", toy=toy(mallory))
    assert verifier.verify("alice", toy=toy(1))


def test_a_stolen_modality_does_not_carry_another_into_the_template(open_gallery, toy):
    verifier = open_gallery(update=True)
    verifier.enroll("alice", toy=toy(1), other=toy(1))
    thief = toy(toy.of(2) + 0.1 * toy.of(1))
    before = verifier.compare("alice", other=thief).score
    assert verifier.verify("alice", toy=toy(1), other=thief)
    assert verifier.compare("alice", other=thief).score == before


def test_an_update_leaves_the_cohort_as_it_is_and_a_new_enrolment_does_not(open_gallery, toy):
    verifier = open_gallery(update=True)
    verifier.gallery.enroll_many({str(person): {"toy": toy(person)} for person in range(10)})
    cohort = verifier._population.cohort("toy")
    assert verifier.verify("3", toy=toy(3))
    assert verifier.status("3").updates == 1
    assert verifier._population.cohort("toy") is cohort
    verifier.enroll("3", replace=True, toy=toy(3))
    assert verifier._population.cohort("toy") is not cohort


def test_a_mean_of_updates_does_not_displace_the_enrolment(open_gallery, toy, plugins):
    def merge(self, captures):
        total = sum(each["vector"] for each in captures)
        return [{"vector": total / np.linalg.norm(total)}]

    plugins["toy"] = type("Merging", (plugins["toy"],), {"merge": merge})
    verifier = open_gallery(update=True)
    verifier.enroll("alice", toy=toy(1))
    probe = toy(1)
    before = verifier.compare("alice", toy=probe).score
    assert all(verifier.verify("alice", toy=toy(toy.of(1) + toy.of(9))) for _ in range(5))
    assert verifier.compare("alice", toy=probe).score == pytest.approx(before - 3, abs=0.1)
