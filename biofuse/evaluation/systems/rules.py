"""What `fusion=` may be: names of rules, and a researcher's own estimators and functions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from inspect import isclass
from typing import Any, TypeAlias

import numpy as np

from biofuse.errors import ConfigError
from biofuse.fusion.catalogue import expand
from biofuse.fusion.classifiers import columns, examples
from biofuse.fusion.trained import Learner
from biofuse.io.text import printable
from biofuse.plugin import Features
from biofuse.scoring.trials import Array, Trials

Fusion: TypeAlias = str | Callable[[Array], Any] | Iterable[Any] | Mapping[str, Any] | object
#: By the name in the report: a name in the catalogue, or the user's own rule.
Asked: TypeAlias = Mapping[str, "str | OwnRule"]

#: An estimator is fitted about a hundred times.
_MOST_IMPOSTORS = 3000
_TIE_BREAK = 1e-5
_WAYS_TO_SCORE = ("decision_function", "predict_proba", "predict")


@dataclass(frozen=True, eq=False)
class OwnRule(Learner):
    """An estimator or a function of the evidence, shaped (trials, modalities)."""

    name: str
    given: Any
    seed: int = 0

    @property
    def needs_training(self) -> bool:  # type: ignore[override]
        return hasattr(self.given, "fit")

    @property
    def memorises(self) -> bool:  # type: ignore[override]
        return self.needs_training

    def learn(self, trials: Trials, truth: Array) -> Features:
        if not self.needs_training:
            return {}
        from biofuse.ecg.methods.recipes.own import fresh  # slow to import

        inputs, genuine, _ = examples(columns(trials), trials, truth, _MOST_IMPOSTORS)
        model = self._run(fresh, self.given, self.seed)
        self._run(model.fit, inputs, genuine.astype(int))
        return {"model": model}

    def statistic(self, learnt: Features, trials: Trials) -> Array:
        evidence, model = columns(trials), learnt.get("model")
        rows = evidence.reshape(-1, len(trials))
        way = next(filter(lambda name: hasattr(model, name), _WAYS_TO_SCORE), None)
        found = self._run(lambda: np.asarray((getattr(model, way) if way else self.given)(rows.copy())))
        if way == "predict_proba" and found.ndim == 2:
            found = found[:, -1]
        if found.shape not in (rows.shape[:1], (len(rows), 1)) or found.dtype.kind not in "biuf":
            raise ConfigError(
                f"The fusion rule {self.name!r} was given evidence shaped {rows.shape}, with a column for"
                f" each modality. It must give a number a row, not {found.dtype} shaped {found.shape}."
            )
        if not np.isfinite(found).all():
            raise ConfigError(
                f"The fusion rule {self.name!r} gave NaN or infinity. Evidence may be negative."
            )
        # Votes and probabilities tie for most impostors, and ties have no false-match rates.
        tied = way in _WAYS_TO_SCORE[1:] or found.dtype.kind != "f"
        return np.asarray(found.reshape(evidence.shape[:2]) + tied * _TIE_BREAK * evidence.sum(axis=-1))

    def _run(self, work: Callable[..., Any], *arguments: object) -> Any:
        try:
            return work(*arguments)
        except Exception as error:
            cause = printable(str(error).partition("\n")[0], 200)
            raise ConfigError(
                f"The fusion rule {self.name!r} failed: {type(error).__name__}: {cause}"
            ) from error


def asked_rules(fusion: Fusion) -> dict[str, str | OwnRule]:
    """From one rule, a list, or a mapping of names. "all" is kept as it is."""
    if isinstance(fusion, str):
        return {name: name for name in map(str.strip, fusion.split(",")) if name and expand([name])}
    if isclass(fusion):
        raise ConfigError(f"{fusion.__name__} is a class. Give an instance: {fusion.__name__}().")
    if any(hasattr(fusion, way) for way in _WAYS_TO_SCORE) if hasattr(fusion, "fit") else callable(fusion):
        name = getattr(fusion, "__name__", type(fusion).__name__).strip("<>")
        return {name: OwnRule(name, fusion)}
    asked: dict[str, str | OwnRule] = {}
    if isinstance(fusion, Mapping):
        for name, each in fusion.items():
            rules = list(asked_rules(each).values())
            if not (isinstance(name, str) and name.strip() and name.isprintable()) or len(rules) != 1:
                raise ConfigError(f"{printable(repr(name))} must be one line of text, and name one rule.")
            asked[name] = rules[0] if isinstance(rules[0], str) else replace(rules[0], name=name)
    elif isinstance(fusion, Iterable) and not hasattr(fusion, "fit"):
        for name, rule in (pair for each in fusion for pair in asked_rules(each).items()):
            asked[name if asked.get(name, rule) == rule else f"{name}-{len(asked) + 1}"] = rule
    elif fusion is not None:
        raise ConfigError(
            f"A {type(fusion).__name__} is not a fusion rule. Give a name, a function, or an estimator"
            f" with fit and one of {', '.join(_WAYS_TO_SCORE)}."
        )
    return asked


def spelt_out(asked: Asked, configured: str, with_vectors: bool, taken: Iterable[str], seed: int) -> Asked:
    """With the configured rule first, as "fused", and "all" as each rule that is not there yet."""
    names = [rule for rule in asked.values() if isinstance(rule, str)]
    rules: dict[str, str | OwnRule] = {"fused": configured}
    expanded = expand(names, with_vectors, configured)
    rules |= {name: name for name in expanded if name in asked or name not in names}
    for name, rule in asked.items():
        if name in {*taken, "fused"}:
            raise ConfigError(f"A fusion rule cannot be called {name!r}, since another system is.")
        if isinstance(rule, OwnRule):
            rules[name] = replace(rule, seed=seed)
        elif rule.lower() != "all":
            rules[name] = rule
    return rules
