"""The package version, in a module with no imports."""

VERSION = "2.0.0"
