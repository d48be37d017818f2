"""JavaScript programs on V8, in confined worker processes. `program.RunningProgram` is the way in."""
