"""Development tools that run engine matches, tune search parameters, measure ratings and build opening books."""
