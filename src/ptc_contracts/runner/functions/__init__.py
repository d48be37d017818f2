"""Python functions as tools: finding them, reading their signatures, and converting their arguments."""
