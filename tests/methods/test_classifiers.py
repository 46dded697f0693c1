import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.neighbors import KNeighborsClassifier

from biofuse import UnknownSubjectError
from biofuse.ecg.methods import classifiers as parts
from biofuse.ecg.methods.classifiers import phrases
from biofuse.ecg.methods.describing import Description
from biofuse.ecg.methods.estimators import votes
from biofuse.ecg.methods.matching import RecipeMatcher
from biofuse.ecg.methods.recipes import find_recipes

ROWS, PEOPLE = np.array([[0, 0], [6, 8], [10, 0]]), ["a", "a", "b"]


@pytest.mark.parametrize(
    ("classifier", "distances"),
    [(parts.NearestNeighbour(), [0, 10]), (parts.Template(), [5, 10]), (parts.PatternMatrix(), [7, 10])],
)
def test_distances_worked_by_hand(classifier, distances):
    assert_allclose(-classifier.fit(ROWS, PEOPLE).similarity([[0, 0]]), [distances])


def test_mahalanobis_agrees_with_scipy(clusters):
    rows, people = clusters
    means = rows.reshape(6, 20, 8).mean(axis=1)
    expected = cdist(
        rows, means, "mahalanobis", VI=np.linalg.inv(np.cov((rows - means[people]).T, bias=True))
    )
    assert_allclose(-parts.Mahalanobis(0).fit(rows, people).similarity(rows), expected, rtol=1e-5)


def test_gaussian_bayes_is_the_log_density(clusters):
    rows, people = clusters
    densities = [
        multivariate_normal(own.mean(axis=0), np.cov(own.T, bias=True)) for own in rows.reshape(6, 20, 8)
    ]
    expected = np.column_stack([density.logpdf(rows) for density in densities]) + 4 * np.log(2 * np.pi)
    assert_allclose(parts.GaussianBayes(0).fit(rows, people).similarity(rows), expected, rtol=1e-3)


def test_waveform_measures_worked_by_hand():
    known, unknown = [[1, 3, 2, 6], [0, 0, 0, 1]], [[1, 3, 4, 4]]

    def first(classifier):
        return classifier.fit(known, [0, 1]).similarity(unknown)[0, 0]

    assert first(parts.Prd()) == pytest.approx(-100 * np.sqrt(8 / 6))
    assert first(parts.Ccorr()) == pytest.approx(np.corrcoef(known[0], unknown[0])[0, 1])
    assert first(parts.MaxCorrelation(3)) == pytest.approx(
        np.correlate(known[0], unknown[0], "full").max() / np.sqrt(50 * 42)
    )
    # Only the last Haar detail differs, and the unknown's is below the floor.
    assert first(parts.Wdist("haar", 1, floor=0.5)) == pytest.approx(-4 / np.sqrt(2) / 0.5)


def test_maximum_correlation_forgives_a_shift():
    bump = np.exp(-((np.arange(60) - 30) ** 2) / 8)
    assert parts.MaxCorrelation(5).fit([bump, -bump], [0, 1]).similarity([np.roll(bump, 4)])[
        0, 0
    ] == pytest.approx(1)


def test_cross_parsing_gives_ziv_and_merhavs_example():
    assert phrases(b"01111000110", b"10010100110") == 3  # 011, 110, 00110
    fitted = parts.CrossParsing().fit([[1, 2, 3, 4], [9, 9, 9, 9]], [0, 1])
    assert_allclose(fitted.similarity([[3, 4, 1, 2]]), [[-2 / 4, -1]])


@given(*[st.text("abc", min_size=1, max_size=30)] * 2)
def test_cross_parsing_agrees_with_a_plain_search(unknown, known):
    count, rest = 0, unknown
    while rest:
        count, rest = count + 1, rest[max([1] + [n for n in range(len(rest) + 1) if rest[:n] in known]) :]
    assert phrases(unknown.encode(), known.encode()) == count


def test_the_hierarchy_lets_appearance_decide_only_among_the_shortlisted():
    analytic, appearance = np.repeat([0, 0.1, 9], 4), np.repeat([0, 5, 6], 4)
    rows = np.column_stack([analytic, appearance]) + np.random.default_rng(0).normal(0, 0.01, (12, 2))
    fitted = parts.Hierarchy(n_analytic=1, shortlist=2).fit(rows, np.repeat([0, 1, 2], 4))
    assert fitted.similarity([[0, 6]])[0].argsort()[::-1].tolist() == [1, 0, 2]


def test_two_leads_outvote_one_that_is_far_off():
    people = [[Description((0, 1, 2), np.full((1, 3, 1), height))] for height in (0, 1)]
    probe = Description((0, 1, 2), np.reshape([0.4, 0.4, 50], (1, 3, 1)))
    for leads, named in [("concatenate", 1), ("vote", 0)]:
        (recipe,) = find_recipes({"features": [["beats"]], "classifier": "template", "leads": leads})
        assert RecipeMatcher(recipe, people).score([probe]).scores.argmax() == named


@given(st.integers(0, 1000), st.integers(1, 12))
def test_scores_never_outweigh_a_vote(seed, voters):
    scores = np.random.default_rng(seed).standard_cauchy((voters, 4))
    counts, pooled = np.bincount(scores.argmax(axis=1), minlength=4), votes(scores)
    assert (np.diff(counts[pooled.argsort()]) >= 0).all()


def test_out_of_fold_outputs_come_from_models_that_did_not_see_the_row():
    rows, people = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2
    stack = parts.OutOfFold(KNeighborsClassifier(1))
    assert stack.fit_transform(rows, people)[np.arange(200), people].mean() == pytest.approx(0.5, abs=0.12)
    assert stack.transform(rows)[np.arange(200), people].min() == pytest.approx(4 / 5)


@pytest.fixture
def running():
    """Every point has a mean of 0 and a deviation of 1."""
    return parts.RunningStatistics(narrow=2, wide=3).fit(np.repeat([[1.0], [-1.0]], 100, axis=1), ["a", "a"])


@pytest.mark.parametrize(
    ("point", "value", "accepted"),
    [(39, 2.5, True), (40, 2.5, False), (60, -2.5, False), (61, 2.5, True), (99, 3.1, False)],
)
def test_each_window_has_its_range(running, point, value, accepted):
    assert running.update([value * np.eye(100)[point]], "a").tolist() == [accepted]


def test_statistics_follow_accepted_rows_alone(running):
    own = np.random.default_rng(0).uniform(-0.7, 0.7, (3, 100))
    assert running.update([own[0], np.full(100, 9), own[1], own[2]], "a").tolist() == [
        True,
        False,
        True,
        True,
    ]
    seen = np.vstack([np.ones(100), -np.ones(100), own])
    assert_allclose([running.means_[0], running.variances_[0]], [seen.mean(0), seen.var(0)])
    with pytest.raises(UnknownSubjectError):
        running.update(own, "b")


def test_whitened_statistics_forgive_a_usual_change_and_not_a_small_unusual_one():
    """Every row has its own gain, which moves all points far more than people differ."""
    random = np.random.default_rng(0)
    shapes, people = 1 + random.normal(0, 0.05, (20, 30)), np.repeat(np.arange(20), 30)

    def rows(of):
        return shapes[of] + random.normal(0, 0.1, (len(of), 1)) + random.normal(0, 0.005, (len(of), 30))

    model = parts.WhitenedStatistics().fit(rows(people[:300]), people[:300])
    before = model.means_.copy()
    assert not model.update(rows(people[300:]), 0).any()
    assert (model.means_ == before).all()
    assert model.update(rows(people[:30]), 0).all()
    assert model.counts_[0] == 60


def test_whitened_statistics_pass_the_papers_accuracy(data):
    from benchmarks.methods import running_accuracy

    assert running_accuracy("running-statistics-whitened") > 0.9101
