"""The engine inside someone else's program: a Python object, and a Bytewax operator."""
