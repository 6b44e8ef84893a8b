"""Scripts that build the wheels and test installed builds."""
