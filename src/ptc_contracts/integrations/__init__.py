"""Thin layers that fit the guard into other stacks. Each needs an extra."""
