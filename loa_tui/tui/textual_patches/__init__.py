"""All code that depends on Textual's internals. Each patch documents its reason and has a test."""
