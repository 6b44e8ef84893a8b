"""A single game: creation, permissions, clocks, persistence, events and messages."""
