"""Scenarios: a contract, its data, what the model would write, and what must come of it."""
