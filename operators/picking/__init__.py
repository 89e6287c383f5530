"""What alerting users are picking now, and what each is good at. See docs/picks.md."""
