"""The cluster's store: Elasticsearch, or OpenSearch."""
