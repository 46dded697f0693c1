"""The published ECG methods: all of them, and each paper's own against its claims."""

import numpy as np

from benchmarks.measuring import percent, site
from biofuse import BiofuseError
from biofuse.ecg.methods.describing import Describer
from biofuse.ecg.methods.recipes import catalogue
from biofuse.ecg.methods.recipes.parts import CLASSIFIERS
from biofuse.ecg.methods.segments import Record
from biofuse.evaluation import evaluate
from training.data import data_folder

#: Of the running-statistics paper's 189 instances, 121 were the user's.
USER_SHARE = 121 / 189


def _reports(manifests, methods, strangers=0):
    return [
        evaluate(data_folder() / f"{name}.csv", method=methods, strangers=strangers).systems
        for name in manifests
    ]


def every_method():
    """In two columns, ranked by the last manifest."""
    reports = _reports(("ecg-id-cross-day", "heartprint"), ["all"])
    rows = [[f"`{name}`", *(percent(each[name].eer.value) for each in reports)] for name in reports[-1]]
    yield ("Method", "ECG-ID", "Heartprint") * 2
    half = (len(rows) + 1) // 2
    yield from (left + right for left, right in zip(rows[:half], [*rows[half:], ["-"] * 3], strict=False))


def strangers():
    yield "Method", "Closed-set EER", "Strangers' EER", "Strangers passed"
    for name, each in _reports(["heartprint"], "mlp,wave-spectra,bazett,svm", strangers=0.5)[0].items():
        rates = each.closed_set_eer, each.stranger_eer, each.stranger_fmr_at_fmr["0.01"]
        yield f"`{name}`", *(percent(rate.value) for rate in rates)


def papers():
    yield "Method", "Measure", "Ours", "The paper's"
    claims = {
        "umap-extra-trees": 95.6,
        "umap-stacking": 96.9,
        "lda-umap-extra-trees": "-",
        "lda-umap-stacking": "-",
    }
    (found,) = _reports(["ecg-160-same-visit"], list(claims))
    for name, claim in claims.items():
        yield f"`{name}`", "Rank 1", percent(found[name].rank["1"].value), claim
    for name, claim in (("running-statistics", 91.0), ("running-statistics-whitened", "-")):
        yield f"`{name}`", "Beats decided rightly", percent(running_accuracy(name)), claim
    (found,) = _reports(["ptb-xl-b-12-lead"], names := ["adjacency", "evolved-cnn"])
    yield from ((f"`{name}`", "EER", percent(found[name].eer.value), "-") for name in names)


def running_accuracy(name):
    """Half of the people enrol and the others are the strangers, whom the model never saw; then they swap."""
    recipe, people, random, right = catalogue()[name], site("ecg-id-same-day"), np.random.default_rng(0), []
    pairs = []
    for person, probe in people.probes:
        try:
            records = map(Record, (people.enrolments[person][0], probe))
            both = [Describer(each).describe(recipe) for each in records]
        except BiofuseError:
            continue
        pairs.append([each.rows[:, 0].astype(float) for each in both])
    for users, others in [(pairs[::2], pairs[1::2]), (pairs[1::2], pairs[::2])]:
        known, strangers = [first for first, _ in users], np.vstack([second for _, second in others])
        labels = np.repeat(np.arange(len(known)), list(map(len, known)))
        for person, (_, own) in enumerate(users):
            model = recipe.classifier.build(CLASSIFIERS).fit(np.vstack(known), labels)
            beats = np.vstack([own, random.choice(strangers, round(len(own) * (1 / USER_SHARE - 1)))])
            order = random.permutation(len(beats))
            right.extend(model.update(beats[order], person) == (order < len(own)))
    return np.mean(right)
