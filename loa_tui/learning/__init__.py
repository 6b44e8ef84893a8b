"""Learning features: the coach, the lesson tutor, puzzles and opening drills."""
