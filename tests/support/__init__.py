"""Helpers and clients that the tests share with each other and with tools/."""
