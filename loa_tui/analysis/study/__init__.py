"""The analysis board's model: studies, live analysis, the position editor and game collections."""
