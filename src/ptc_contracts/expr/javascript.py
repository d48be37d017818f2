"""What a model must be told so that its program computes what the rules compute."""

ROUND = (
    "const round = (x, d = 0) => "
    "Math.sign(x) * Math.round(+(+(Math.abs(x) * 10 ** d).toFixed(6)).toPrecision(15)) / 10 ** d;"
)
"""The rules' `round`. It drops float noise first, which would otherwise put 2.9 * 0.05 just under its half."""
FLOOR = "const floor = x => Math.floor(+(+x.toFixed(6)).toPrecision(15));"
COMPARE = "(a, b) => a < b ? -1 : a > b ? 1 : 0"
"""The order of `sorted`, `min`, `max` and `<`, for numbers and for strings."""
