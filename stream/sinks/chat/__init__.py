"""Alerts and digests as messages to Slack, Teams and Discord."""
