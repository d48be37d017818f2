"""Where a valid contract would accept a lie, or would not do what its author expects.

Each warning judges by what the rules read and by what they give when nothing was called. None of them is a proof.
"""

from .arguments import unconstrained_amount, unconstrained_read
from .coverage import unchecked_coverage
from .failures import unreachable_error_rule, unreported_errors
from .fallbacks import weak_fallback
from .outputs import ungrounded_output
from .writes import missing_once_per, unchecked_write

STAGE_WARNINGS = (
    ungrounded_output,
    unchecked_coverage,
    unconstrained_read,
    unconstrained_amount,
    unchecked_write,
    missing_once_per,
    unreported_errors,
    unreachable_error_rule,
    weak_fallback,
)
