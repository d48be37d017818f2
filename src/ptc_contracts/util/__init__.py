"""Plumbing that knows nothing about contracts."""
