"""The durable log of runs: append and read. It holds events and decisions, never the guard's state."""
