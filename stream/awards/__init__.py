"""Where awards come from: a file, a Kafka topic, or both."""
