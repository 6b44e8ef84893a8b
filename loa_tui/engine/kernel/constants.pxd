cdef enum:
    MAX_PLY = 128
    MAX_MOVES = 256
    NO_MOVE = -1
    PASS = 4095
    WIN = 30000
    PROVEN = 29000
    DISC = 100
    ONGOING = 32000
    AT_LEAST = 1
    AT_MOST = 2
    EXACTLY = 3
    CERTAIN = 4
    WIDTH = 64
    NEURONS = 16
    LANES = 32
    TRAITS = 6
    MOVE_LINES = 6
