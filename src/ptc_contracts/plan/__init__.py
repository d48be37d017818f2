"""The compiled contract: its stored form, its graph of stages, and its type-checked form."""
