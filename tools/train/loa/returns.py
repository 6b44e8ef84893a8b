"""Value targets: TD(lambda) returns, from -1 to 1 for the side to move."""

DISCOUNT = 0.996
"""The discount per ply, which favours shorter wins."""
TD_LAMBDA = 0.8
"""The weight in a return of the next position's return, as opposed to this position's search value."""
