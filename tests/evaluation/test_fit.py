import json

import pandas as pd
import pytest

from biofuse import Config, ConfigError, InputError, Profile, Verifier
from biofuse.evaluation import Curve, evaluate, fit
from biofuse.evaluation.demo import write_cohort
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.protocol.workers import Workers
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.evidence import rate_of


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, installed = tmp_path_factory.mktemp("site"), Modalities()
    rows = write_cohort(folder, [installed["ecg"], installed["pcg"]], people=30, seed=2)
    (folder / "site.toml").write_text("target_fmr = 0.01")
    _, report = fit(
        folder / "manifest.csv", folder / "site.json", fusion="logistic", config=folder / "site.toml"
    )
    return folder, rows, report


def test_a_profile_serves_an_existing_gallery(fitted, tmp_path):
    folder, rows, report = fitted
    assert {"ecg", "ecg, unfitted", "fused", "fused, unfitted"} <= set(report.systems)
    with Verifier(tmp_path / "people.db") as verifier:
        verifier.enroll("alice", **rows[0].sources)
        before = verifier.compare("alice", **rows[1].sources)
    for fusion in (None, "logistic"):
        with Verifier(
            tmp_path / "people.db", profile=folder / "site.json", fusion=fusion, liveness=False
        ) as verifier:
            after = verifier.verify("alice", **rows[1].sources)
            assert after.accepted
            assert after.score != before.score
            assert not verifier.verify("alice", **rows[4].sources)


def test_a_profile_is_versioned_text_that_names_nobody(fitted, tmp_path):
    text = (fitted[0] / "site.json").read_text()
    assert "alice" not in text
    assert Profile.load(fitted[0] / "site.json").model_dump_json(indent=1) == text
    for changed, says in (
        (json.dumps(json.loads(text) | {"biofuse_profile": 99}), "newer"),
        (text[:200], "damaged"),
    ):
        (tmp_path / "other.json").write_text(changed)
        with pytest.raises(ConfigError, match=says):
            Verifier(profile=tmp_path / "other.json")


def test_a_rule_that_was_fitted_to_another_model_gives_way_to_the_default(fitted):
    folder, rows, _ = fitted
    profile = Profile.load(folder / "site.json")
    outdated = {
        name: each.model_copy(update={"model_id": "earlier"}) for name, each in profile.modalities.items()
    }
    profile = profile.model_copy(update={"modalities": outdated})

    def score(**settings):
        with Verifier(**settings) as verifier:
            verifier.enroll("alice", **rows[0].sources)
            return verifier.compare("alice", **rows[1].sources).score

    with pytest.warns(UserWarning, match="biofuse fit") as warned:
        assert score(profile=profile, fusion="logistic") == score()
    assert any("logistic rule" in str(warning.message) for warning in warned)
    with pytest.raises(ConfigError, match="needs your data"):
        Verifier(profile=profile, fusion="lightgbm")


def test_a_profile_of_another_model_falls_back_to_the_defaults(fitted, heart):
    profile = Profile.load(fitted[0] / "site.json")
    outdated = profile.modalities["ecg"].model_copy(update={"model_id": "earlier"})
    profile = profile.model_copy(update={"modalities": {**profile.modalities, "ecg": outdated}})

    def score(**settings):
        with Verifier(**settings) as verifier:
            verifier.enroll("alice", ecg=heart(1))
            return verifier.compare("alice", ecg=heart(1, 1)).score

    with pytest.warns(UserWarning, match="biofuse fit"):
        assert score(profile=profile) == score()


def test_too_little_data_for_the_target_says_how_much_more(biofuse_command, ecg_cohort, tmp_path):
    code, _, errors = biofuse_command(
        "fit", ecg_cohort, "--out", tmp_path / "site.json", "--target-fmr", 1e-4
    )
    assert code == 2
    assert "30,000 impostor trials" in errors
    assert "83 more people" in errors
    assert not (tmp_path / "site.json").exists()


def test_fitting_overwrites_only_a_profile(ecg_cohort):
    with pytest.raises(InputError, match="not a profile"):
        fit(ecg_cohort, ecg_cohort)


def test_a_fit_leaves_a_safe_site_with_no_more_rejections_and_holds_for_one_person(data, tmp_path):
    manifest = data / "ptb-xl-lead-i.csv"
    profile, report = fit(manifest)
    fitted, unfitted = report.systems["ecg"], report.systems["ecg, unfitted"]
    assert fitted.gfrr_at_threshold.value <= unfitted.gfrr_at_threshold.value + 0.02
    assert fitted.fmr_at_threshold.value <= 0.002
    run = Experiment.of(manifest, Config(), None, Workers.of(Config()))
    alone = run.study.compare(profile.adapt(run.modalities["ecg"]), stale=True, alone=True)
    assert (rate_of(Curve.of_matrix(alone.evidence, run.study.truth).impostor) <= 1e-3).mean() <= 0.002


def test_first_day_data_is_told_that_it_needs_repeat_visits(ecg_cohort):
    rows = pd.read_csv(ecg_cohort)
    rows["ecg"] = [str(ecg_cohort.parent / name) for name in rows["ecg"]]
    with pytest.raises(InputError, match="needs repeat visits"):
        fit(rows[rows["role"] == "enroll"])
    profile, report = fit(rows.assign(session=1))
    assert any("needs repeat visits" in note for note in report.notes)
    assert profile.modalities["ecg"].learnt is None


def test_an_evaluation_uses_the_profiles_rule_and_the_configured_one(fitted):
    manifest, profile = fitted[0] / "manifest.csv", fitted[0] / "site.json"
    report = evaluate(manifest, fusion="logistic", config=Config(profile=profile))
    assert "logistic" in report.systems
    assert not any("cross-validated" in note for note in report.notes)
    systems = evaluate(manifest, fusion="and", fit=True, config=Config(fusion="and")).systems
    assert systems["fused"] == systems["and"]
    assert "and, unfitted" in systems


def test_evaluating_a_fit_on_first_day_data_says_so_too(two_traits, tmp_path):
    one_day = two_traits.assign(session="2024-01-01")
    with pytest.raises(InputError, match="needs repeat visits"):
        fit(one_day, tmp_path / "site.json")
    with pytest.raises(InputError, match="needs repeat visits"):
        evaluate(one_day, fit=True)
    one_day["role"] = ["enroll", "probe", "probe"] * 60
    assert any("needs repeat visits" in note for note in evaluate(one_day, modalities="left", fit=True).notes)
