"""The figures of docs/methods.md. Name the parts to run, or none for all."""

import argparse
import resource
import time
from collections import defaultdict

import numpy as np

from benchmarks.ecg_sets import data_folder
from biofuse import BiofuseError, Config, read
from biofuse.ecg.methods.classifiers import RunningStatistics, decision_measures
from biofuse.ecg.methods.describing import Describer
from biofuse.ecg.methods.evolved import EvolvedCnn
from biofuse.ecg.methods.recipes import catalogue
from biofuse.ecg.methods.segments import Record
from biofuse.evaluation.metrics.rates import eer_of
from biofuse.evaluation.protocol.manifest import read_manifest
from biofuse.evaluation.run import evaluate

DATA = data_folder()
SEEDS = range(3)
PAPER_MEASURES = (0.9101, 0.8002, 0.0899, 0.2999, 0.803, 0.906, 0.959, 0.932, 0.891, 0.895)
#: Of the paper's 189 instances, 121 were the user's.
PAPER_USER_SHARE = 121 / 189


def line(*cells):
    print(f"| {' | '.join(map(str, cells))} |")


def cell(figures):
    return f"{100 * figures.eer.value:.1f} / {100 * figures.rank['1'].value:.1f}"


def described(manifest, method):
    """For each person, the rows of their enrolment captures and of their probes."""
    people = defaultdict(lambda: {"enroll": [], "probe": []})
    for row in read_manifest(DATA / manifest, ["ecg"]).rows:
        source = row.sources["ecg"]
        try:
            rows = (
                Describer(Record(read(source.path, channel=source.channel)))
                .describe(catalogue()[method])
                .rows
            )
        except BiofuseError:
            print(f"Row {row.line} is unusable.")
            continue
        people[row.subject][row.role].append(rows[:, 0].astype(float))
    return [own for own in people.values() if own["enroll"] and own["probe"]]


def labelled(people, *roles):
    own = [np.vstack([rows for role in roles for rows in person[role]]) for person in people]
    return np.vstack(own), np.repeat(np.arange(len(own)), list(map(len, own)))


def table():
    """Every method, same-day beside cross-day."""
    started = time.process_time()
    cross = evaluate(DATA / "ecg-id-cross-day.csv", method=["all"])
    seconds, megabytes = (
        time.process_time() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    )
    same = evaluate(DATA / "ecg-id-same-day.csv", method=["all"])
    line("Method", "What it is", "Source", "Same day", "Cross-day", "ms")
    line(*["---"] * 6)
    for name, figures in cross.systems.items():
        recipe = catalogue().get(name)
        about = (recipe.summary, recipe.paper) if recipe else ("**The default encoder**", "")
        line(
            f"`{name}`",
            *about,
            cell(same.systems[name]),
            cell(figures),
            f"{1000 * figures.seconds_per_sample:.0f}",
        )
    print(f"The cross-day run took {seconds:.0f} processor seconds in this process, and {megabytes:.0f} MB.")


def same_visit():
    """The umap-stacking paper's methods on 160 people, and the best of the whole suite."""
    report = evaluate(DATA / "ecg-160-same-visit.csv", method=["all"])
    per_beat = {row[0]: row[1] for row in report.sections["methods"].rows}
    rank_1 = {name: report.systems[name].rank["1"].value for name in catalogue()}
    line("Method", "Per beat", "Per person")
    for name in [name for name, recipe in catalogue().items() if recipe.paper == "umap-stacking"]:
        line(f"`{name}`", f"{100 * per_beat[name]:.1f}", f"{100 * rank_1[name]:.2f}")
    best = max(rank_1.values())
    print(f"Best: {100 * best:.2f}% by {[name for name in rank_1 if rank_1[name] == best]}.")
    print(f"{sum(value >= 0.97 for value in rank_1.values())} methods reach 97%.")


def evolution():
    """Evolve on half of the people, with both their visits, and test on the other half; then swap."""
    people = described("ptb-xl-12-lead.csv", "evolved-cnn")
    found = defaultdict(list)
    for seed in SEEDS:
        for seen, unseen in [(people[::2], people[1::2]), (people[1::2], people[::2])]:
            for label, settings in [("First generation", {"generations": 1}), ("Last generation", {})]:
                trees = EvolvedCnn(random_state=seed, **settings).fit(*labelled(seen, "enroll", "probe"))
                found[label].append([trees.history_[-1].fitness, *_unseen_figures(trees, unseen)])
    line("Best individual of", "Fitness d'", "Unseen: d'", "Unseen: EER", "Unseen: rank-1")
    for label, runs in found.items():
        line(label, *(f"{value:.2f}" for value in np.mean(runs, axis=0)))
    first, last = map(np.array, found.values())
    better = (last[:, 1] > first[:, 1]).sum(), (last[:, 2] < first[:, 2]).sum()
    print(
        f"Of {len(last)} runs, d' rose in {better[0]} and EER fell in {better[1]}.", *trees.trees_, sep="\n"
    )


def _unseen_figures(trees, people):
    def vectors(captures):
        means = np.array([trees.transform(rows).mean(axis=0) for rows in captures])
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    truth = np.repeat(np.arange(len(people)), [len(person["probe"]) for person in people])
    probes = vectors([rows for person in people for rows in person["probe"]])
    scores = probes @ vectors([np.vstack(person["enroll"]) for person in people]).T
    own = truth[:, None] == np.arange(len(people))
    genuine, impostor = scores[own], scores[~own]
    separation = (genuine.mean() - impostor.mean()) / np.sqrt((genuine.var() + impostor.var()) / 2)
    return separation, 100 * eer_of(scores, truth), 100 * (scores.argmax(axis=1) == truth).mean()


def running():
    """Each person's later beats, shuffled among strangers' in the paper's proportion, decided one by one."""
    columns = {"Paper": PAPER_MEASURES}
    for manifest in ("ecg-id-same-day", "ecg-id-cross-day"):
        people, random = described(f"{manifest}.csv", "running-statistics"), np.random.default_rng(0)
        model = RunningStatistics().fit(*labelled(people, "enroll"))
        beats, owners = labelled(people, "probe")
        is_user, accepted = [], []
        for person in range(len(people)):
            own = np.flatnonzero(owners == person)
            others = random.choice(
                np.flatnonzero(owners != person), round(len(own) * (1 / PAPER_USER_SHARE - 1))
            )
            stream = random.permutation(np.r_[own, others])
            is_user += (owners[stream] == person).tolist()
            accepted += model.update(beats[stream], person).tolist()
        measures = decision_measures(is_user, accepted)
        columns[f"{manifest} ({len(people)} people, {len(is_user)} beats)"] = measures.values()
    line("", *measures)
    for label, values in columns.items():
        line(label, *(f"{value:.3f}" for value in values))


def thresholds():
    """What a Verifier's threshold for 0.1% lets through, with the gallery's own calibration."""
    manifests = ("ecg-id-cross-day", "heartprint", "ptb-xl-lead-i")
    line("FMR / FNMR, %", *manifests)
    for method in ("ccorr", "hybrid", "mlp", "svm", "evolved-cnn-matcher"):
        config = Config(options={"ecg": {"method": method}})
        found = [
            evaluate(DATA / f"{name}.csv", config=config, cache=False).systems["ecg"] for name in manifests
        ]
        line(
            f"`{method}`",
            *(f"{100 * f.fmr_at_threshold.value:.2f} / {100 * f.fnmr_at_threshold.value:.0f}" for f in found),
        )


def main():
    parts = {part.__name__: part for part in (table, same_visit, evolution, running, thresholds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    for name in parser.parse_args().parts or parts:
        print(f"\n{parts[name].__doc__}")
        parts[name]()


if __name__ == "__main__":
    main()
