"""A request goes in and one final response comes out. Nothing here retries: the guard decides that."""
