"""Reusable widgets, which do not depend on any particular screen."""
