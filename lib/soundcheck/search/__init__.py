"""Fitting and ranking trials, in worker processes on this machine or on a cluster."""
