"""Turns files, tables and Kafka values into events, by one mapping and one set of rules."""
