"""The questions that the API, the live page, `explain` and the Python object all put to an engine."""
