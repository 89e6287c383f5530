"""The last step, and the life cycle of alerts."""
