"""The searches for rules. They go by the values of columns, and never by their headers.

Each yields, for every relation that it finds, the rules that could keep it, the best first.
"""
