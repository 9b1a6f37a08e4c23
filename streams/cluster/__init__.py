"""The cluster runner: Faust agents between Kafka topics."""
