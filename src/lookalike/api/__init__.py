"""Whole jobs, as Python and the command run them.

Nothing is gathered here, so that fitting and sampling do not wait for the metrics to be imported.
"""
