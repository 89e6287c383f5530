"""What `--http` serves: the JSON API, the alert stream, the live page, metrics and health."""
