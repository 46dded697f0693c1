"""What learning gains over people's later visits, what impostors gain from it, and enrolment's checks."""

import numpy as np

from benchmarks.measuring import count, enrol, percent, site
from biofuse import BiofuseError, Config, Verifier
from biofuse.evaluation import Curve
from biofuse.scoring.evidence import score_of
from training.data import rows_of

QUIET = Config(gallery={"find_duplicates": False}, lockout={"enabled": False})


def learning():
    """People enrol from their first visit and come back at their second. The third is scored against all."""
    people, visits = site("heartprint"), [row.session for row in rows_of("heartprint") if row.role == "probe"]
    second, third = (
        [each for each, at in zip(people.probes, visits, strict=True) if at == visit] for visit in "23"
    )
    firsts = list(dict(reversed(second)).items())
    thieves = [(name, firsts[at - 1][1]) for at, (name, _) in enumerate(firsts)]
    yield "At the second visit", "Rejected at the third", "Impostors there"
    for label, update, confirm, offered in [
        ("Nothing is learnt", False, False, []),
        ("Template update", True, False, second),
        ("`confirm` after each failure", False, True, second),
        ("Both", True, True, second),
        ("`confirm` of one thief for each person", False, True, thieves),
    ]:
        with enrol(Verifier(config=QUIET, update=update), people.enrolments) as verifier:
            for name, sample in offered:
                if not (attempt := verifier.attempt(name)).add(ecg=sample) and confirm:
                    attempt.confirm()
            found = [verifier._search.find(verifier._acquire({"ecg": each}, False), 1) for _, each in third]
        names = [person.name for person in found[0].people]
        scores = [
            score_of(each.trials["ecg"].evidence[0]) if each.trials else [np.nan] * len(names)
            for each in found
        ]
        truth = [names.index(name) for name, _ in third]
        impostors, rejected = Curve.of_matrix(np.array(scores), truth).at(30)
        yield label, percent(rejected), percent(impostors, 2)


def enrolment():
    yield "Manifest", "Own refused by `add`", "Stranger's taken", "Found under a second name"
    for manifest, name in [("heartprint", "ecg"), ("ptb-xl-12-lead", "ecg"), ("fingerprint", "fingerprint")]:
        people, refused, taken, found = site(manifest, name), [], [], []
        with enrol(Verifier(), people.enrolments, name) as verifier:
            later = {who: sample for who, sample in reversed(people.probes) if who in verifier.subjects()}
            for (who, sample), other in zip(later.items(), np.roll(list(later), 1).tolist(), strict=True):
                refused.append(not _tried(verifier, who, people.enrolments[who], name, sample))
                taken.append(_tried(verifier, other, people.enrolments[other], name, sample))
                alias = _tried(verifier, "alias", [], name, sample)
                found.append(alias and who in [match.subject for match in alias.matches])
        yield f"`{manifest}`", *map(count, (refused, taken, found))


def _tried(verifier, subject, own, name, sample):
    """An enrolment, or None if it was refused. It is undone, so that each meets the first ones alone."""
    try:
        result = verifier.enroll(subject, add=bool(own), **{name: sample})
    except BiofuseError:
        return None
    verifier.delete(subject)
    enrol(verifier, {subject: own}, name)
    return result
