"""Training of the Reversi network, in rounds of self-play."""
