"""The rule language: parse, check against the schemas, evaluate, and explain a failure."""
