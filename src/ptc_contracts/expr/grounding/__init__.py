"""Whether every figure of a text has a source.

A figure is grounded if a source holds it, in any spelling or rounded, or if it follows by arithmetic from grounded
figures that the text itself shows. The work is linear in the text and in the sources.
"""

from .check import Sources

__all__ = ["Sources"]
