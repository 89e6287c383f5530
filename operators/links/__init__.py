"""The steps that turn events into changes of the link store."""
