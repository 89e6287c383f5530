"""One module a command, each exposing `command`. They import heavy libraries only once they run."""
