"""One module a step, in the order that `operators.engine.SENDERS` gives."""
