"""One user's session: authentication, settings, backend, write retries and fair play."""
