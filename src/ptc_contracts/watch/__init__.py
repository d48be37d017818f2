"""Guarding a conversation that the application drives itself."""
