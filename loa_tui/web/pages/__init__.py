"""One page class for each route."""
