"""What shows the results and alerts on them: the page, Kibana and Prometheus."""
