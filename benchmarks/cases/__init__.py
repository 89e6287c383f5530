"""One module a case, each with `run(bench)`, which yields `Figure`s."""
