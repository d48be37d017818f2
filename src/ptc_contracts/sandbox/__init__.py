"""JavaScript programs on a real V8, in worker processes that can be killed."""
