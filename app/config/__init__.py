"""Settings from keywords, flags, the environment and a file."""
