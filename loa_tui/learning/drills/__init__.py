"""Opening drills, in which the program plays weighted random replies, and spaced repetition of wrong answers."""
