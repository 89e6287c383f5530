"""Events, and the store of the links that they make."""
