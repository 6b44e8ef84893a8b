"""Tournaments. `pairing` and `scoring` hold the algorithms, and `runner` advances tournaments on a server."""
