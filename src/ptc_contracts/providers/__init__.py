"""Translation between the guard and one model API."""
