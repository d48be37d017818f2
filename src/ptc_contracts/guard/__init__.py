"""The state machine that holds a run to its contract. It does no I/O and reads no clock."""
