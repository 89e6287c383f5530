"""The feed of a replay, and where its ticks end."""
