"""Keeping a program that passed, so that its stage needs no model."""
