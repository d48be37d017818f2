"""The limits on size and nesting. Input past one of them is refused before any costly work."""

CONTRACT_BYTES = 8 * 2**20
DATA_BYTES = 256 * 2**20
YAML_NODES = 500_000
NESTING = 64
STAGES = 1_000
ERRORS = 1_000
INCLUDE_DEPTH = 16
EXPRESSION_CHARACTERS = 10_000
RESULT_CHARACTERS = 10_485_760
"""The longest tool output that the Responses API takes."""
SAFE_INTEGER = 2**53
