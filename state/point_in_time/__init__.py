"""Counts at any instant of a log, which ticks are too coarse for."""
