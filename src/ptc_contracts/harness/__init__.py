"""What scenarios, evaluations and pinning share: stubs for tools, comparing values, and reading the steps of a run."""
