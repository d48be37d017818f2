"""Runs on a fleet of Temporal workers. The journal holds each run; Temporal sees that some worker is driving it."""

from ...util.extras import needing

with needing("temporal"):
    from .fleet import Fleet
    from .workflow import RunWorkflow

__all__ = ["Fleet", "RunWorkflow"]
