"""The board widget, its border, move input, animation and square renderers."""
