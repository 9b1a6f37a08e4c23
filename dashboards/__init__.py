"""Configuration of the servers that show the results and alert on them."""
