"""Tools that search games for positions to use as puzzles."""
