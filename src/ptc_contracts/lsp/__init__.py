"""The language server. It asks the compiler for all that it knows, and has no parser or checker of its own."""
