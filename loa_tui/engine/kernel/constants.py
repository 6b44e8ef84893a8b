"""Constants shared by the kernel. The compiled build uses the copies in constants.pxd."""

MAX_PLY = 128
MAX_MOVES = 256

# Any other move is encoded as its destination square plus 64 times its origin square or magic type.
NO_MOVE = -1
PASS = 4095

# A win n plies from the root scores WIN - n. A Reversi score is DISC times the disc difference.
WIN = 30000
WIN_IN_MAX_PLY = 29000
DISC = 100
ONGOING = 32000

# Bound types of a transposition table score.
BOUND_LOWER = 1
BOUND_UPPER = 2
BOUND_EXACT = 3

# The solver's confidence level ranges from 0 to this value, at which ProbCut is disabled.
MAX_CONFIDENCE = 4

# The length of a vector of pattern codes.
WIDTH = 64

# The networks of Lines of Action: the width of one side's accumulator, the neuron count of the policy and of the value
# network's second layer, and that of its third layer. simd.pxd repeats these, and MAX_ACTIVATION, as macros.
ACCUMULATOR_WIDTH = 128
NEURONS = 32
THIRD_LAYER_NEURONS = 16
# A layer of NEURONS neurons is clipped to this value, which bounds the third layer's 16-bit sums.
MAX_ACTIVATION = 4095

# The types of bitboard that `compute_attack_maps` writes for each line count.
ATTACK_LINES = 0
THREAT_LINES = 1
ATTACKS = 2
THREATS = 3
ATTACK_ORIGINS = 4
GOAL_ORIGINS = 5
# The offsets of those bitboards for line counts minus one, unchanged and plus one, and their total count.
COUNT_MINUS_ONE = 0
COUNT_UNCHANGED = 6
COUNT_PLUS_ONE = 12
ATTACK_MAP_COUNT = 18

# Per-straggler features are computed only when a side has at most this many stragglers.
MAX_STRAGGLERS = 5
# The row count of the connection feature table, and the maximum number of active rows per position.
CONNECTION_ROWS = 14720
MAX_CONNECTION_FEATURES = 25
# The first rows are indexed by the piece counts. The mover's rows follow, then as many for the enemy.
SIDE_OFFSET = 256
# Offset of each feature type within a side's rows. loa_connection.py defines each type's bit fields.
ARRIVAL_OFFSET = 0
BRIDGE_OFFSET = 4096
ATTACKED_OFFSET = 4608
STRAGGLER_OFFSET = 5632
# Maximum number of attacked pieces per side that get a feature.
MAX_ATTACKED = 5

# The policy's rows per feature, and its features per move: those shared by all moves of a piece, and the others.
POLICY_FEATURE_ROWS = 512
POLICY_FEATURE_COUNT = 16
ORIGIN_FEATURE_COUNT = 7
TARGET_FEATURE_COUNT = 9

# Reversi's network: the row width, the number of global features, and the legal-move lines per board side.
LANES = 32
GLOBAL_FEATURES = 6
MOVE_LINES = 6
