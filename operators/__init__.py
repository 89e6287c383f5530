"""The steps of the dataflow and their decisions: scoring, thresholds, learning, alerts."""
