"""Runs the engine on Bytewax, between the two ends of a feed."""
