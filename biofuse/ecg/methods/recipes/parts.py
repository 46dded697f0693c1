"""The names by which a recipe calls each part."""

import re
from collections.abc import Callable
from functools import partial
from inspect import getmodule, isabstract, isclass, signature
from types import ModuleType
from typing import Any, TypeAlias

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from biofuse.ecg.methods import classifiers, evolved, fiducial, nonfiducial, reduction, running, segments
from biofuse.ecg.methods.estimators import Feature, Scorer

Parts: TypeAlias = dict[str, Callable[..., Any]]


def settings_of(part: Callable[..., Any]) -> list[str]:
    """What a recipe may set: not what the record supplies, nor a whole estimator."""
    return [name for name in signature(part).parameters if name not in ("record", "leads", "classifier")]


def _named(*parts: Callable[..., Any]) -> Parts:
    return {re.sub(r"_|(?<=.)(?=[A-Z])", "-", part.__name__).lower(): part for part in parts}


def _exported(kind: type, *modules: ModuleType) -> Parts:
    """The classes of this kind that the modules define for use."""
    own = [part for each in modules for part in vars(each).values() if getmodule(part) is each]
    public = [part for part in own if isclass(part) and part.__name__[0] != "_" and not isabstract(part)]
    return _named(*(part for part in public if issubclass(part, kind)))


def _svm(C: float = 10.0, gamma: float | str = "scale", kernel: str = "rbf") -> Any:
    """One machine for each person, whose margin is a score; one for each pair would only give votes."""
    return OneVsRestClassifier(SVC(C=C, gamma=gamma, kernel=kernel))


def _adaboost(n_estimators: int = 30, max_depth: int = 12, random_state: int = 0) -> Any:
    """Stumps cannot tell a hundred people apart."""
    tree = DecisionTreeClassifier(
        max_depth=max_depth, criterion="entropy", max_features="sqrt", min_samples_leaf=3
    )
    return AdaBoostClassifier(tree, n_estimators=n_estimators, random_state=random_state)


def _lightgbm(
    n_estimators: int = 40, learning_rate: float = 0.15, num_leaves: int = 4, random_state: int = 0
) -> Any:
    """Each person has a dozen rows, far fewer than LightGBM's defaults expect in a leaf."""
    from lightgbm import LGBMClassifier

    small = {"min_child_samples": 3, "min_child_weight": 1e-6, "reg_lambda": 0.3, "colsample_bytree": 0.4}
    own = {"n_estimators": n_estimators, "learning_rate": learning_rate, "num_leaves": num_leaves}
    settings: dict[str, Any] = small | own
    return LGBMClassifier(**settings, max_bin=127, random_state=random_state, n_jobs=1, verbose=-1)


CUTS = _named(*segments.CUTS)
FEATURES = _exported(Feature, segments, fiducial, nonfiducial, evolved) | {"unit-length": Normalizer}
REDUCERS = _exported(object, reduction)
REDUCERS |= _named(evolved.EvolvedCnn, evolved.ShippedTrees, classifiers.OutOfFold)
REDUCERS |= {"standardise": StandardScaler, "unit-length": Normalizer}
CLASSIFIERS = _exported(Scorer, classifiers, running)
CLASSIFIERS |= {
    "lda": partial(LinearDiscriminantAnalysis, solver="lsqr", shrinkage=0.1),
    "mlp": partial(MLPClassifier, (128,), alpha=0.05, learning_rate_init=0.01, max_iter=40, random_state=0),
    "svm": _svm,
    "lightgbm": _lightgbm,
    "knn": partial(KNeighborsClassifier, n_neighbors=3, weights="distance"),
    "decision-tree": partial(DecisionTreeClassifier, criterion="entropy", random_state=0),
    "random-forest": partial(RandomForestClassifier, n_estimators=60, random_state=0),
    "extra-trees": partial(ExtraTreesClassifier, n_estimators=60, min_samples_split=4, random_state=0),
    "adaboost": _adaboost,
}
del CLASSIFIERS["one-class-models"]  # a recipe asks for it by naming a one-class model
