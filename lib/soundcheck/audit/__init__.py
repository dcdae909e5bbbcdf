"""Checking a study's records against each other, its site against its records, and both against the data."""
