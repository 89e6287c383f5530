"""The steps that score users and decide who is a discoverer."""
