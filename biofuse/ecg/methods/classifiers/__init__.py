"""Classifiers that say how like each enrolled person a row is (survey, "Classifiers")."""

from biofuse.ecg.methods.classifiers.distances import (
    Ccorr,
    CrossParsing,
    GaussianBayes,
    Mahalanobis,
    MaxCorrelation,
    NearestNeighbour,
    PatternMatrix,
    Prd,
    Template,
    Wdist,
)
from biofuse.ecg.methods.classifiers.ensembles import Hierarchy, LeadVote, OutOfFold
from biofuse.ecg.methods.classifiers.running import RunningStatistics, decision_measures
from biofuse.ecg.methods.classifiers.scorer import similarity, votes

__all__ = [
    "Ccorr",
    "CrossParsing",
    "GaussianBayes",
    "Hierarchy",
    "LeadVote",
    "Mahalanobis",
    "MaxCorrelation",
    "NearestNeighbour",
    "OutOfFold",
    "PatternMatrix",
    "Prd",
    "RunningStatistics",
    "Template",
    "Wdist",
    "decision_measures",
    "similarity",
    "votes",
]
