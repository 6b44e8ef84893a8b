"""The server behind `loa serve`: state shared by all connections, with listeners in `ssh/` and `http/`."""
