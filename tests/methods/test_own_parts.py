"""A researcher's own estimators as methods."""

import json
import threading

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, OneClassSVM

from biofuse import Config, ConfigError, Verifier
from biofuse.ecg.methods import classifiers, fiducial, nonfiducial, reduction
from biofuse.ecg.methods.describing import Describer
from biofuse.ecg.methods.matching import RecipeMatcher
from biofuse.ecg.methods.recipes import as_toml, catalogue, find_recipes
from biofuse.ecg.methods.segments import Record
from biofuse.evaluation import evaluate

PEOPLE = 6


class Centroids:
    """As written in a notebook: no base class, no `classes_`, no scores, and a `fit` that returns nothing."""

    def fit(self, X, y):
        self.means = np.array([X[y == person].mean(axis=0) for person in np.unique(y)])

    def predict(self, X):
        return np.linalg.norm(X[:, None] - self.means, axis=2).argmin(axis=1)


class RandomAxes:
    def fit(self, X, y):
        self.axes = np.random.normal(size=(X.shape[1], 20))  # noqa: NPY002

    def transform(self, X):
        return X @ self.axes


@pytest.fixture(scope="module")
def scores(heart):
    records = [[Record(heart(person, visit)) for person in range(PEOPLE)] for visit in (0, 1)]

    def run(method, seed=0):
        (recipe,) = find_recipes(method)
        enrolments, probes = ([Describer(each, seed).describe(recipe) for each in side] for side in records)
        return RecipeMatcher(recipe, [[each] for each in enrolments], seed=seed).score(probes).scores

    return run


@pytest.mark.parametrize(
    "method",
    [
        SVC(),
        SVC(decision_function_shape="ovo"),
        LogisticRegression(),
        VotingClassifier([("bayes", GaussianNB()), ("near", KNeighborsClassifier())]),
        Centroids(),
        OneClassSVM(),
        KernelDensity(),
        PCA(10),
        make_pipeline(PCA(30), SVC()),
        make_pipeline(StandardScaler().set_output(transform="pandas"), make_pipeline(PCA(9), GaussianNB())),
        Pipeline([("skipped", "passthrough"), ("axes", RandomAxes()), ("last", Centroids())]),
        make_pipeline(fiducial.Span(), fiducial.Dct(np.int64(40)), reduction.Lda(), classifiers.Template()),
        make_pipeline(fiducial.Bazett(), fiducial.Amplitudes(), StandardScaler(), SVC()),
        nonfiducial.Autocorrelation(),
        "sklearn.svm.LinearSVC",
        make_pipeline(make_union(fiducial.Amplitudes(), fiducial.Intervals()), StandardScaler(), SVC()),
        GridSearchCV(make_pipeline(fiducial.Span(), SVC()), {"svc__C": [1, 10]}, cv=2),
        {"features": [["beats", "span", fiducial.Dct(30)]], "reduce": [PCA(9)], "classifier": SVC()},
    ],
    ids=lambda method: find_recipes(method)[0].name,
)
def test_any_estimator_recognises_people(method, scores):
    assert scores(method).argmax(axis=1).tolist() == list(range(PEOPLE))
    json.dumps(find_recipes(method)[0].record(), allow_nan=False)


def test_a_pipeline_of_our_parts_scores_as_its_recipe_does(scores):
    learners = reduction.Pca(60), reduction.Lda(), classifiers.NearestNeighbour("cosine")
    recipe = {
        "features": [["beats", "span", "dct"]],
        "reduce": [{"part": "pca", "n_components": 60}, "lda"],
        "classifier": {"part": "nearest-neighbour", "metric": "cosine"},
    }
    assert (scores(make_pipeline(fiducial.Span(), fiducial.Dct(), *learners)) == scores(recipe)).all()


def test_features_that_differ_only_in_a_setting_or_a_function_are_kept_apart(heart):
    class First:
        def __init__(self, count):
            self.count = count

        def fit(self, X, y):
            pass

        def transform(self, X):
            return X[:, : self.count]

    parts = [First(1), First(2), *map(FunctionTransformer, [lambda X: X[:, :3], lambda X: X[:, :4]])]
    recipes = find_recipes([{"features": [["beats", part]], "classifier": "template"} for part in parts])
    describer = Describer(Record(heart(0)))
    assert [describer.describe(recipe).rows.shape[2] for recipe in recipes] == [1, 2, 3, 4]
    assert len({recipe.features_id for recipe in recipes}) == 4


def test_a_feature_that_writes_into_its_rows_harms_no_other_recipe(heart):
    erase = FunctionTransformer(lambda X: np.multiply(X, 0, out=X))
    describer = Describer(Record(heart(0)))
    describer.describe(*find_recipes({"features": [["beats", "span", erase]], "classifier": "template"}))
    assert describer.describe(catalogue()["lda"]).rows.any()


def test_scores_that_are_not_numbers_are_the_methods_fault(scores):
    class Lost(Centroids):
        def decision_function(self, X):
            return np.full((len(X), PEOPLE), np.nan)

    with pytest.raises(ConfigError, match=r"Lost method failed.*NaN"):
        scores(Lost())


def test_the_users_estimator_is_left_as_it_was(scores):
    forest, state = RandomForestClassifier(5), np.random.get_state()[1].copy()  # noqa: NPY002
    scores(forest, seed=3)
    assert forest.random_state is None
    assert not hasattr(forest, "classes_")
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@pytest.mark.parametrize(
    "method",
    [
        "mlp",
        "pca-extra-trees",
        "eemd-welch",
        RandomForestClassifier(5),
        GridSearchCV(SGDClassifier(), {"alpha": [1e-3, 1e-2]}, cv=KFold(2, shuffle=True)),
        make_pipeline(classifiers.OutOfFold(n_estimators=3), classifiers.Template()),
        RandomAxes(),
    ],
    ids=lambda method: find_recipes(method)[0].name,
)
def test_every_random_part_obeys_the_seed(method, scores):
    assert find_recipes(method)[0].is_random
    assert (scores(method, 1) == scores(method, 1)).all()
    assert (scores(method, 1) != scores(method, 2)).any()


def test_a_seed_that_the_user_chose_is_kept(scores):
    forest = RandomForestClassifier(5, random_state=7)
    assert (scores(forest, 1) == scores(forest, 2)).all()


def test_a_recipe_names_importable_classes(tmp_path, monkeypatch, scores):
    (tmp_path / "my_lab.py").write_text("from sklearn.svm import SVC\nclass Mine(SVC): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.toml").write_text("""
        features = [["beats", "span", "sklearn.preprocessing.Normalizer"]]
        reduce = [{ part = "sklearn.decomposition.PCA", n_components = 30 }]
        [classifier]
        part = "sklearn.ensemble.VotingClassifier"
        estimators = [["mine", { part = "my_lab:Mine", C = 5 }]]
    """)
    assert scores(tmp_path / "mine.toml").argmax(axis=1).tolist() == list(range(PEOPLE))
    (recipe,) = find_recipes(tmp_path / "mine.toml")
    (tmp_path / "mine.toml").write_text(as_toml(recipe))
    assert find_recipes(tmp_path / "mine.toml") == [recipe]


def test_methods_come_alone_in_lists_or_by_name(tmp_path):
    def names(wanted):
        return [recipe.name for recipe in find_recipes(wanted)]

    path = tmp_path / "one, two" / "mine.toml"
    path.parent.mkdir()
    path.write_text(as_toml(catalogue()["lda"]))
    assert names(None) == names(()) == names({}) == []
    assert names("lda, pca") == names(["lda,pca"]) == ["lda", "pca"]
    assert names(str(path)) == names(path) == ["mine"]
    assert names([SVC(), SVC(C=2), catalogue()["lda"], make_pipeline(PCA(), SVC())]) == [
        *("SVC", "SVC-2", "lda", "PCA+SVC")
    ]
    given = {"Mine (v2)": SVC(), "features": "hybrid", "file": path}
    assert names(given) == list(given)


class Forgetful(BaseEstimator):
    def __init__(self, neighbours=3):
        self.k = neighbours

    def fit(self, X, y):
        return self


def chain(classifier):
    return {"features": [["beats"]], "classifier": classifier}


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (SVC, r"Give an instance: SVC\(\)"),
        (Ridge(), "Ridge is not a classifier"),
        (make_pipeline(TSNE(), SVC()), "no transform method"),
        (Forgetful(), "attribute of the same name"),
        (len, "is not a method"),
        ({"every": "all"}, "must stand for one method"),
        ({3: "lda"}, "one line of text"),
        (chain("no_such_module.Mine"), "cannot be imported.*PYTHONPATH"),
        (chain({"part": "sklearn.svm.SVC", "c": 1}), "no setting 'c'. It has C"),
        (chain("sklearn.ensemble.VotingClassifier"), "cannot be built.*estimators"),
        (chain("pathlib.Path"), "not an estimator class"),
        (chain({"part": "sklearn.svm.SVC", "C": {"part": "os.getcwd"}}), "not an estimator class"),
    ],
)
def test_what_cannot_work_is_refused_at_once(method, message):
    with pytest.raises(ConfigError, match=message):
        find_recipes(method)


def test_evaluate_compares_own_and_named_methods(ecg_cohort, tmp_path):
    class Unpicklable(Centroids):
        lock = threading.Lock()

    methods = {
        "mine": make_pipeline(PCA(30), SVC()),
        "theirs": "hybrid",
        "notebook": Unpicklable(),
        "broken": PCA(10_000),
    }
    report = evaluate(ecg_cohort, out=tmp_path, method=methods)
    assert set(report.systems) == {"ecg", "mine", "theirs", "notebook"}
    assert all(each.rank["1"].value > 0.8 for each in report.systems.values())
    assert any(note.startswith("broken is left out") and "10000" in note for note in report.notes)
    assert '"n_components": 30' in (tmp_path / "report.json").read_text()


def test_an_estimator_matches_for_a_verifier(heart):
    config = Config(
        options={"ecg": {"method": make_pipeline(PCA(10), KNeighborsClassifier())}}, target_fmr=0.1
    )
    with Verifier(config=config) as verifier:
        for person in range(9):
            verifier.enroll(str(person), ecg=heart(person))
        own, stranger = (verifier.compare(name, ecg=heart(3, 1)).score for name in "34")
    assert own > stranger
