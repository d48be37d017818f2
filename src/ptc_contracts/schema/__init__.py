"""JSON Schema: the shorthand for it, its strict subset, and values that must fit it."""
