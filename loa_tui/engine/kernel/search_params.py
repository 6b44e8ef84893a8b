"""Search parameters. Each game's adapter has its own values, found with `python -m tools.engine.tune`."""


class SearchParams:
    """Pruning and move ordering parameters for one game family. A value of 0 disables the technique that it controls.

    Margins are in evaluation units. A move's policy gap is the highest policy score at its node minus the move's
    ordering score, in units of 1/256 log-odds.
    """

    def __init__(self, **values: int) -> None:
        self.aspiration_window = values["aspiration_window"]
        """Half the width of the aspiration window."""
        self.futility_margin = values["futility_margin"]
        """Futility pruning margin per ply of remaining depth."""
        self.probcut_margin = values["probcut_margin"]
        """Margin by which ProbCut's shallow search must fall outside the window."""
        self.probcut_slope = values["probcut_slope"]
        """Increase in `probcut_margin` per ply."""
        self.margin_growth = values["margin_growth"]
        """Relative increase in the futility and ProbCut margins per piece on the board, in units of 1/1024."""
        self.lmr_scale = values["lmr_scale"]
        """Scale factor of late-move reductions."""
        self.lmr_first_move = values["lmr_first_move"]
        """Zero-based index of the first move that may be reduced."""
        self.lmr_policy_weight = values["lmr_policy_weight"]
        """Reduction per unit of log-odds in the policy gap, in units of 1/64 ply."""
        self.lmr_cut_node = values["lmr_cut_node"]
        """Extra reduction at an expected cut node relative to other nodes, in units of 1/256 ply."""
        self.lmp_base = values["lmp_base"]
        """Moves searched before late-move pruning, in addition to the depth squared."""
        self.policy_prune_margin = values["policy_prune_margin"]
        """Increase per ply in the policy gap at which a move is pruned."""
        self.history_weight = values["history_weight"]
        """Weight of the history score in move ordering, in units of 1/32."""
        self.continuation_weight = values["continuation_weight"]
        """Weight of the continuation history in move ordering, in units of 1/32."""
        self.eval_sort_depth = values["eval_sort_depth"]
        """Minimum depth at which moves are ordered by the static evaluation of each child."""
        self.correction_weight = values["correction_weight"]
        """Weight of the correction history in the static evaluation."""
        self.correction_limit = values["correction_limit"]
        """Maximum error that one position adds to the correction history."""
        self.qsearch_depth = values["qsearch_depth"]
        """Maximum depth of the quiescence search, in plies."""
        self.threat_extension = values["threat_extension"]
        """Plies added to the depth when the mover is threatened."""
        self.detect_repetitions = values["detect_repetitions"]
        """Whether positions can repeat in this game."""
