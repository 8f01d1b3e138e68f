"""Whole jobs: reading tables, training where that is called for, and judging.

Nothing is gathered here, so that fitting and sampling do not wait for the metrics to be imported.
"""
