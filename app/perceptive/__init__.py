"""How well perceptive users can be told from their behaviour, on a given log."""
