"""Training of the engine's networks. `loa` and `reversi` have one pipeline each."""
