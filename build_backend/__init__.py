"""Build support that compiles the search kernel for installs and wheels. This package is not installed."""
