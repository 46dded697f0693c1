from .protocol.chimeric import pair as pair
from .report.model import Report as Report
from .run import evaluate as evaluate
from .run import fit as fit
