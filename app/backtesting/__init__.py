"""Whether any of this works on a given log: tests, intervals and the figures of the report."""
