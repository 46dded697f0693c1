import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import biofuse
from biofuse import InputError, Signal, UnusableSampleError, Verifier, compare, link
from biofuse.plugin import Calibration, Modality
from biofuse.scoring.evidence import evidence_of

WIDTH = 200


class Direction(Modality):
    """Strangers' scores are standard normal, and one person's are about 7."""

    calibration = Calibration(
        {rate: float(evidence_of(rate)) for rate in (0.5, 0.1, 1e-2, 1e-4, 1e-6)}, cohort=0
    )

    def extract(self, sample):
        if np.ptp(sample.samples) == 0:
            raise UnusableSampleError("flat", "It is flat.")
        return {"vector": sample.samples / np.linalg.norm(sample.samples)}

    def compare(self, probes, references):
        return probes.stack("vector") @ references.stack("vector").T * WIDTH**0.5


@pytest.fixture(autouse=True)
def _traits(registering):
    registering("left", Direction)
    registering("right", Direction)


def batch(people, noise=1.0, seed=0, traits=("left",)):
    """A record of each of these people, who are numbers."""
    rng, people = np.random.default_rng(seed), np.asarray(people)
    columns = {}
    for name in traits:
        values = rng.normal(size=(people.max() + 1, WIDTH))[people] + noise * rng.normal(
            size=(len(people), WIDTH)
        )
        columns[name] = [Signal(each, 100) for each in values]
    return pd.DataFrame(columns)


def pairs_of(found):
    return set(zip(found.pairs["first"], found.pairs["second"], strict=True))


def moves_of(found):
    return sorted(found.misfiled[["row", "subject", "likely"]].values.tolist())


@pytest.mark.parametrize("fdr", [0.02, 0.2])
def test_the_false_discovery_rate_is_kept_and_used(fdr):
    people, right = np.repeat(np.arange(150), 2), []
    for seed in range(4):
        found = link(batch(people, noise=1.45, seed=seed), fdr=fdr)
        right += [people[first] == people[second] for first, second in pairs_of(found)]
    assert fdr / 4 < 1 - np.mean(right) < 1.7 * fdr
    assert sum(right) > 400


def test_strangers_give_nothing_and_one_persons_many_records_bring_in_few():
    found = link(batch(range(200)))
    assert (list(found.pairs), len(found.pairs)) == (["first", "second", "score"], 0)
    assert (list(found.misfiled), len(found.misfiled)) == (["row", "subject", "likely", "score"], 0)
    pairs = pairs_of(link(batch([0] * 80 + list(range(1, 120)))))
    assert sum(second < 80 for _, second in pairs) == 80 * 79 // 2 > 0.98 * len(pairs)
    assert len({record for pair in pairs for record in pair if record >= 80}) < 6


def test_a_persons_own_records_do_not_make_them_look_ordinary(data):
    records = pd.read_csv(data / "heartprint.csv")
    own = records[records.subject == records.subject.value_counts().index[0]]
    assert len(link(pd.DataFrame({"ecg": [data / path for path in own.ecg]})).pairs) > 90  # of 120


@pytest.mark.parametrize(("people", "pairs"), [([0], set()), ([0, 1], set()), ([0, 0], {(0, 1)})])
def test_tiny_batches(people, pairs):
    assert pairs_of(link(batch(people))) == pairs == pairs_of(link(batch(people).assign(subject="a")))


def test_the_order_of_the_rows_does_not_count():
    records = batch(np.repeat(np.arange(40), 2), noise=1.5)
    order = np.random.default_rng(0).permutation(80)
    shuffled = {tuple(sorted(order[list(pair)])) for pair in pairs_of(link(records.iloc[order]))}
    assert shuffled == pairs_of(link(records))


def test_a_batch_that_is_scored_in_parts_gives_the_same(monkeypatch):
    records = batch(np.arange(70) % 30, traits=("left", "right")).assign(subject=np.arange(70) % 60 % 31)
    records.loc[50:, "right"] = None
    whole = link(records).table
    monkeypatch.setattr("biofuse.evaluation.linkage.discovery._COLUMNS_AT_ONCE", 25)
    pd.testing.assert_frame_equal(link(records).table, whole, atol=0.11)


def test_misfiled_records_are_told_from_their_partners_from_changed_hearts_and_from_second_names():
    people = [0, 0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 6, 6, 6, 7, 7]
    names = [*"abba", *"ccddd", *"ee", *"ffgg", "h", None]
    found = link(batch(people).assign(subject=names))
    assert moves_of(found) == [[1, "b", "a"], [3, "a", "b"], [6, "d", "c"]]
    findings = found.table.set_index(["first", "second"]).finding
    assert (findings[11, 13], findings[15, 16], findings[11, 12]) == (
        "two subjects",
        "no subject",
        "one subject",
    )
    dated = batch(people[:4]).assign(subject=names[:4], session=["1 May 2024", "2 March 2024"] * 2)
    assert moves_of(link(dated)) == [[0, "a", "b"], [2, "b", "a"]]


def test_unusable_and_empty_records_keep_their_positions_and_copies_are_found():
    records = batch([0, 1, 2, 3, 4, 0, 5])
    records["left"] = [
        *records.left[:1],
        None,
        Signal(np.ones(9), 1),
        "none.npy",
        *records.left[4:6],
        records.left[4],
    ]
    found = link(records)
    assert pairs_of(found) == {(0, 5), (4, 6)}
    assert found.records.problem[1:3].tolist() == ["It has no sample.", "It is flat."]
    assert found.table.query("finding == 'unusable'")["first"].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"no usable record\. It is flat"):
        link(records[2:4])


def test_modalities_are_fused_where_both_records_have_them():
    records = batch(np.repeat(np.arange(60), 2), noise=1.7, traits=("left", "right"))
    assert len(link(records).pairs) > 1.5 * len(link(records, modalities=["left"]).pairs)
    records = batch([0, 0, 0, 1], traits=("left", "right"))
    records.loc[0, "left"] = records.loc[1, "right"] = None
    assert pairs_of(link(records)) == {(0, 2), (1, 2)}


def test_the_command_writes_a_safe_table_and_stores_nothing(
    ecg_cohort, tmp_path, monkeypatch, biofuse_command
):
    monkeypatch.setenv("BIOFUSE_CACHE", str(tmp_path / "cache"))
    records = pd.read_csv(ecg_cohort)[:18].replace({"alice": "=1+1", "bob": "@b\x1b[2J"})
    records.loc[2, "subject"] = records.subject[3]
    records["ecg"] = [ecg_cohort.parent / path for path in records.ecg]
    manifest, out = tmp_path / "records.csv", tmp_path / "findings.csv"
    manifest.write_text("Ward 7\n\n" + records[["subject", "ecg"]].to_csv(index=False, sep=";"))
    code, printed, _ = biofuse_command("link", manifest, "--out", out)
    assert (code, "Misfiled: " in printed, "\x1b" in printed) == (0, True, False)
    first = next(csv.DictReader(out.read_text().splitlines()))
    assert (first["finding"], first["first"], first["second_subject"]) == ("misfiled", "2", "'=1+1")
    assert json.loads(biofuse_command("link", manifest, "--out", out, "--json")[1])["misfiled"][0]["row"] == 2
    assert "is not a table of links" in biofuse_command("link", manifest, "--out", manifest)[2]
    assert sorted(tmp_path.iterdir()) == [out, manifest]


@pytest.mark.parametrize("fdr", [0, 2, "0.02", float("nan")])
def test_a_rate_out_of_range(fdr):
    with pytest.raises(InputError, match="fdr must be"):
        link(batch([0]), fdr=fdr)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_finds_the_same(heart):
    from distributed import LocalCluster

    records = pd.DataFrame({"ecg": [heart(person, visit) for person, visit in np.ndindex(6, 2)]})
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        there = link(records, scheduler=cluster.scheduler_address)
    assert len(there.pairs) >= 5
    pd.testing.assert_frame_equal(there.table, link(records).table)


def test_compare_scores_as_a_gallery_of_one_does(heart):
    verifier = Verifier()
    verifier.enroll("a", ecg=heart(0))
    for other in (heart(0, 1), heart(1)):
        assert compare(ecg=(heart(0), other)).to_dict() == verifier.compare("a", ecg=other).to_dict() | {
            "subject": ""
        }


def test_compare_fuses_and_names_what_is_wrong(heart):
    left, right = batch([0, 0], traits=("left", "right")).T.values.tolist()
    fused = compare(left=left, right=right, ecg=None)
    assert fused.score > max(part.score for part in fused.modalities.values()) > 30
    with pytest.raises(UnusableSampleError, match=r"The second left is unusable\. It is flat"):
        compare(left=(left[0], Signal(np.ones(9), 1)))
    for wrong in ({}, {"left": left[0]}, {"left": "ab"}, {"left": left * 2}):
        with pytest.raises(InputError, match="Give two samples"):
            compare(**wrong)
    with pytest.raises(InputError, match="cannot be compared"):
        compare(ecg=[Signal(heart(0).samples, 500, lead) for lead in ("I", "V5")], left=left)


def test_the_compare_command(ecg_cohort, biofuse_command):
    files = [ecg_cohort.parent / "alice" / f"ecg-{visit}.hea" for visit in (1, 2)]
    code, printed, _ = biofuse_command("compare", "--ecg", *files, "--json")
    assert (code, json.loads(printed)) == (0, biofuse.compare(ecg=files).to_dict())
    assert "Give two files" in biofuse_command("compare", "--ecg", files[0])[2]


def test_only_link_imports_pandas():
    script = "import sys, biofuse; assert 'numpy' not in sys.modules\n"
    script += "biofuse.compare; assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
