"""Databases, through SQLAlchemy, which is imported only to open one."""

from lookalike.io.database.connection import Database

__all__ = ["Database"]
