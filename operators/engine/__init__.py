"""The graph of steps, and what goes into it and comes out."""
