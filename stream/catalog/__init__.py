"""Where the catalogue comes from, a file or a Kafka topic, and how a live run follows it."""
