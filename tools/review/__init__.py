"""Quality checks for a review's marks and explanations, and for the coach."""
