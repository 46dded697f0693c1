"""A researcher's own estimators: how they are named, checked, seeded and written into a report."""

import pkgutil
from collections.abc import Mapping
from inspect import isclass, isfunction, signature
from typing import Any

import numpy as np
from sklearn.base import clone

from biofuse.errors import ConfigError

_SEED_NAMES = ("random_state", "seed")
_SCORING_METHODS = ("predict_proba", "decision_function", "predict")


def is_estimator(given: object) -> bool:
    return callable(getattr(given, "fit", None))


def classifies(estimator: object) -> bool:
    """Whether it learns to tell labelled people apart. A regressor or a clusterer has `predict` too."""
    scores = any(hasattr(estimator, method) for method in _SCORING_METHODS)
    return scores and _kind(estimator) in ("classifier", None)


def models_one_person(estimator: object) -> bool:
    """Whether it is a density or a one-class model, of which each person needs their own."""
    return hasattr(estimator, "score_samples") and not classifies(estimator)


def imported(name: str) -> type:
    """The class of this name. Only estimators are given out, so a recipe cannot call just anything."""
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(
            f"{name!r} cannot be imported: {error}. Install its package, or add its folder to PYTHONPATH."
        ) from None
    if not (isclass(found) and is_estimator(found)):
        raise ValueError(f"{name!r} is not an estimator class: one with a fit method.")
    return found


def as_table(value: Any) -> Any:
    """An estimator or a setting, as a recipe would write it."""
    if isinstance(value, np.ndarray | np.generic):
        return as_table(value.tolist())
    if isinstance(value, list | tuple):
        return [as_table(each) for each in value]
    if isinstance(value, Mapping):
        return {str(key): as_table(each) for key, each in value.items()}
    if is_estimator(value) and not isclass(value):
        return {**as_table(_settings(value)), "part": _full_name(type(value))}
    # A function's repr holds its address, which only one without a name of its own needs.
    if isfunction(value) and "<" not in value.__qualname__:
        return _full_name(value)
    if isinstance(value, float) and not np.isfinite(value):  # JSON has no such numbers
        return repr(value)
    return value if isinstance(value, str | int | float | None) else repr(value)


def fresh(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with this seed wherever one was left at its default. An SVM scores each person."""
    estimator = clone(estimator, safe=False)
    if not hasattr(estimator, "get_params"):
        return estimator
    settings = estimator.get_params()
    for key, value in settings.items():
        owner, _, name = key.rpartition("__")
        if name == "decision_function_shape":
            estimator.set_params(**{key: "ovr"})
        elif name in _SEED_NAMES:
            declared = signature(type(settings[owner] if owner else estimator)).parameters.get(name)
            if declared and (value is None or value == declared.default):
                estimator.set_params(**{key: seed})
        elif name == "cv" and getattr(value, "random_state", seed) is None:
            value.random_state = seed
    return estimator


def takes_its_seed(estimator: Any) -> bool:
    """Whether all its code is of libraries that draw from `random_state`, and not from a global generator."""
    settings = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    homes = (getattr(each, "__module__", None) or "numpy" for each in [estimator, *settings])
    packages = {home.partition(".")[0] for home in homes}
    return packages <= {"sklearn", "biofuse", "numpy", "scipy", "lightgbm"}


def _settings(estimator: Any) -> dict[str, Any]:
    if not hasattr(estimator, "get_params"):
        attributes = getattr(estimator, "__dict__", {})
        return {name: value for name, value in attributes.items() if name == name.strip("_")}
    try:
        return dict(estimator.get_params(deep=False))
    except (AttributeError, RuntimeError) as error:
        raise ConfigError(
            f"{type(estimator).__name__} cannot be copied: {error}. A scikit-learn estimator must keep each"
            " argument of __init__ in an attribute of the same name."
        ) from None


def _full_name(defined: Any) -> str:
    return f"{defined.__module__}.{defined.__qualname__}"


def _kind(estimator: object) -> str | None:
    tags = getattr(estimator, "__sklearn_tags__", None)
    try:
        return tags().estimator_type if tags else None
    except AttributeError:  # one of scikit-learn's mixins, without its base class
        return None
