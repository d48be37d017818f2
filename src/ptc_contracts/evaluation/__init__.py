"""Running the same cases on several routes and models, and saying which of them may replace the baseline."""

from .arms import Arm, derive
from .cases import Case, read_cases
from .report import Report
from .runs import Evaluation
from .verdict import Criteria

__all__ = ["Arm", "Case", "Criteria", "Evaluation", "Report", "derive", "read_cases"]
