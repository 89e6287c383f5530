"""Ids as text and as numbers."""
