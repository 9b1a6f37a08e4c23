"""Kibana's saved objects, built in code, and their import."""
