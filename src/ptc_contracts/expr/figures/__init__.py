"""Reading the figures in a text, however they are written: numbers, dates, times, ids and addresses."""
