"""Testing contracts with no model and no API key."""
