"""Controllers and view models that the interactive front ends share."""
