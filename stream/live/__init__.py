"""The live feed: restoring, catching up, scoring, checkpoints, metrics and health."""
