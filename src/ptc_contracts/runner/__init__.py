"""The one loop that does I/O for a run."""
