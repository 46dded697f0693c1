"""The fusion rules by name."""

from collections.abc import Iterable

from biofuse.errors import ConfigError, nearest_or_all
from biofuse.fusion.classifiers import BoostedTrees, LikelihoodRatio, Logistic
from biofuse.fusion.feature import Cca, Concatenation, ConcatenationLda, ConcatenationPca, Dca
from biofuse.fusion.rule import Rule, WeightedEvidence
from biofuse.fusion.score import COMBINATIONS, NORMALISATIONS, Normalised
from biofuse.fusion.votes import ALL, ANY, Cascade, Ranking, Vote

DEFAULT = "default"
_RULES: dict[str, Rule] = {
    DEFAULT: WeightedEvidence(),
    **{f"{join}-{scale}": Normalised(join, scale) for join in COMBINATIONS for scale in NORMALISATIONS},
    "likelihood-ratio": LikelihoodRatio(),
    "logistic": Logistic(),
    "lightgbm": BoostedTrees(),
    "concat": Concatenation(),
    "concat-pca": ConcatenationPca(),
    "concat-lda": ConcatenationLda(),
    "cca": Cca(),
    "dca": Dca(),
    "and": ALL,
    "or": ANY,
    "majority": Vote(0.5),
    "weighted-vote": Vote(0.5, weighted=True),
    "cascade": Cascade(),
    "borda": Ranking(highest=False),
    "highest-rank": Ranking(highest=True),
}
_VARIANTS = {f"{join}-{scale}" for join in COMBINATIONS for scale in NORMALISATIONS if scale != "zscore"}
_SHORT_NAMES = {join: f"{join}-zscore" for join in COMBINATIONS} | {
    "pca": "concat-pca",
    "lda": "concat-lda",
    "concatenation": "concat",
    "llr": "likelihood-ratio",
    "logistic-regression": "logistic",
    "majority-vote": "majority",
    "borda-count": "borda",
}


def find_rule(name: str) -> Rule:
    spelt = name.strip().lower().replace("_", "-")
    try:
        return _RULES[_SHORT_NAMES.get(spelt, spelt)]
    except KeyError:
        hint = nearest_or_all(spelt, [*_RULES, *_SHORT_NAMES])
        raise ConfigError(f"There is no fusion rule {name!r}.{hint}") from None


def is_rule(name: str) -> bool:
    return name in _RULES or name in _SHORT_NAMES


def expand(names: Iterable[str], with_vectors: bool = True, besides: str = "") -> list[str]:
    """The names, checked, with "all" spelt out as each rule that is not `besides` or named as well."""
    names = list(names)
    named = [find_rule(name) for name in [*names, besides] if name.lower() not in ("all", "")]
    usable = [name for name, rule in _RULES.items() if with_vectors or rule.level != "feature"]
    every = [name for name in usable if name not in _VARIANTS and _RULES[name] not in named]
    expanded = (each for name in names for each in (every if name.lower() == "all" else [name]))
    return list(dict.fromkeys(expanded))
