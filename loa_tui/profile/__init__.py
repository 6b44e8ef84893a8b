"""Player profiles: statistics, level progression, and the engine's benchmark scores in the daily challenge."""
