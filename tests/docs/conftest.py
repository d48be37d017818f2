collect_ignore = ["scenarios"]  # These have no contract beside them. test_mutation.py takes it from the manual.
