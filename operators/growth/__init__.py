"""The steps that grade early links, a few periods of the log in each tick."""
