from .metrics.curve import Curve as Curve
from .metrics.figures import Figures as Figures
from .metrics.figures import measure_matrix as measure_matrix
from .protocol.chimeric import pair as pair
from .report.model import Report as Report
from .report.model import ScoreMatrix as ScoreMatrix
from .run import evaluate as evaluate
from .run import fit as fit
