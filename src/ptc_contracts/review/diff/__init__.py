"""Comparing two contracts by meaning. A change that cannot be shown to be harmless widens."""

from .change import KINDS, Change, Kind
from .plans import compare

__all__ = ["KINDS", "Change", "Kind", "compare"]
