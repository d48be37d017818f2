"""The earlier names of what is in `programs`."""

from .programs import ProgramRunner as Pins
from .programs import answer, event_of, program_of

__all__ = ["Pins", "answer", "event_of", "program_of"]
