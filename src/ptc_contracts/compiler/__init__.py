"""From YAML to a checked plan, and from the plan to files."""
