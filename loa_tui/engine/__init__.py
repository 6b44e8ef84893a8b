"""Game engine: the computer's levels, and the analysis for hints, reviews and puzzles."""
