"""The `firstlight` command: its flags, its subcommands and what they print."""
