import numpy as np
import pandas as pd
import pytest

from biofuse import InputError
from biofuse.evaluation import evaluate

HEADER = "system,probe,probe_subject,reference_subject,score"


@pytest.fixture
def lines():
    rng = np.random.default_rng(0)
    return [
        f"{system},probe{row},p{row},p{column},{scale * (score + 2.5 * (row == column)):.4f}"
        for system, scale in (("face", 100), ("iris", 0.1))
        for (row, column), score in np.ndenumerate(rng.normal(size=(60, 60)))
    ]


@pytest.fixture
def evaluated(tmp_path):
    def run(lines, encoding="utf-8", **options):
        (tmp_path / "given.csv").write_text("\n".join(lines), encoding=encoding)
        return evaluate(tmp_path / "given.csv", **options)

    return run


def test_other_matchers_scores_are_fused_with_paired_differences(lines, evaluated):
    report = evaluated([HEADER, *lines], fusion="sum,logistic,or,borda")
    assert list(report.systems) == ["face", "iris", "fused", "sum", "logistic", "or", "borda"]
    best = min(("face", "iris"), key=lambda name: report.systems[name].eer.value)
    gain = next(each.eer for each in report.differences if (each.system, each.baseline) == ("logistic", best))
    assert gain.low < gain.value < 0
    assert gain.value == pytest.approx(report.systems["logistic"].eer.value - report.systems[best].eer.value)


def test_a_spreadsheets_copy_gives_the_same(lines, evaluated):
    saved = [
        "Results",
        "",
        HEADER.upper().replace(",", ";"),
        *(line.replace(",", ";").replace(".", ",") for line in lines),
    ]
    assert evaluated(saved, "utf-16").systems == evaluated([HEADER, *lines]).systems


@pytest.mark.parametrize(
    ("extra", "says"),
    [
        ("face,probe0,p0,p0,1", "row 7202.*already has a row"),
        ("face,probe0,p1,p99,1", "row 7202.*already belongs"),
        ("face,new,p0,p0,high", "row 7202, column 'score'"),
        ("face,new,p0,p0,inf", "row 7202.*infinite"),
        ("face,new,,p0,1", "row 7202, column 'probe_subject'"),
    ],
)
def test_a_bad_row_is_named(lines, evaluated, extra, says):
    with pytest.raises(InputError, match=says):
        evaluated([HEADER, *lines, extra])


def test_distances_and_feature_rules_are_refused(lines, evaluated):
    negated = [f"{start},{-float(score)}" for start, _, score in (line.rpartition(",") for line in lines)]
    with pytest.raises(InputError, match="negate"):
        evaluated([HEADER, *negated])
    assert any(
        "cca is left out" in note and "vector" in note
        for note in evaluated([HEADER, *lines], fusion="cca").notes
    )


def test_a_trial_list_keeps_its_impostors_and_claims_no_ranks(lines, evaluated, tmp_path):
    trials = [line.replace(",probe", f",trial{number}-") for number, line in enumerate(lines[:3600])]
    figures = evaluated([HEADER, *trials], out=tmp_path / "out").systems["face"]
    assert figures.eer.value == evaluated([HEADER, *lines]).systems["face"].eer.value
    assert (figures.genuine_trials, figures.impostor_trials, figures.rank) == (60, 3540, {})
    assert len((tmp_path / "out" / "scores.csv").read_text().splitlines()) == 3601


def test_an_evaluations_own_fusions_are_not_fused_again(lines, evaluated, tmp_path):
    first = evaluated([HEADER, *lines], out=tmp_path / "out", fusion="sum")
    again = evaluate(tmp_path / "out" / "scores.csv")
    assert list(again.systems) == ["face", "iris", "fused"]
    assert again.systems["fused"].eer.value == first.systems["fused"].eer.value


def test_a_system_named_after_a_modality_has_its_veto():
    probes, people = np.indices((60, 60)).reshape(2, -1)
    rng, trials = (
        np.random.default_rng(0),
        {"probe": probes, "probe_subject": probes, "reference_subject": people},
    )
    table = pd.concat(
        pd.DataFrame({"system": name, **trials, "score": rng.normal(strength * (probes == people))})
        for name, strength in (("ecg", 2), ("palm", 9))
    )
    assert evaluate(table).systems["fused"].vetoed_genuine.value > 0.1
