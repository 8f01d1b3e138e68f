"""Unique combinations in a single table: which there are, and how a sample keeps them."""
