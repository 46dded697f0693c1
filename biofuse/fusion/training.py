"""Earlier names of `Rule`'s methods."""

from biofuse.fusion.folds import FOLDS as FOLDS
from biofuse.fusion.score import Normalised
from biofuse.fusion.trained import Learner

FromCalibrations = Normalised
train = Learner.trained
cross_validated = Learner.cross_validated
