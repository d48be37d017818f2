"""What scenarios, evaluations and pinning share: fixtures, comparing values, and reading the steps of a run."""
