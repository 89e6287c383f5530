"""The edges: sources, decoding, sinks, checkpoints, and the wiring of the dataflow."""
