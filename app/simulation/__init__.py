"""Logs in which we know who has skill."""
