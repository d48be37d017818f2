"""Reviewing a contract: what a change to it means, and a chart of its stages."""
