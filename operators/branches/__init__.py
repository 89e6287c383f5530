"""How side branches are fed and run."""
