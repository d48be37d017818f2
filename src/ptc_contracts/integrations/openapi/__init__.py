"""HTTP APIs that have an OpenAPI description: reading the description, and calling its operations."""
