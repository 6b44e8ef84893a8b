"""Tools that rank, inspect and check the content of the course."""
