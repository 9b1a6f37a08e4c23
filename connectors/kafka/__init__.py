"""Kafka through kafka-python: the topics, their input, and the catalogue."""
