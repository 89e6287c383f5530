"""What the commands and the Python calls do: a replay, a live run, an explanation, a check and the demo."""
