"""Game analysis: reviews, move explanations, studies and game collections."""
