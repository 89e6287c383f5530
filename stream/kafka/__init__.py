"""Reading and writing Kafka topics with confluent-kafka."""
