"""The HTTP listener: static files, and a WebSocket for each browser tab."""
