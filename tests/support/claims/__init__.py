"""Registry of the sentence patterns of review explanations, each with a function that asserts the sentence is true."""

from tests.support.board_facts import replay_moves

CLAIMS = []


def register_claim(pattern, specific=True):
    """Return a decorator that registers a function to verify the explanations that match the regex `pattern`.

    `pattern` may contain these placeholders: M for the played move, B for the best move, R for the opponent's reply, I
    for the mover's name, E for the opponent's name, # for a number in a capture group, and @ for a square name. The
    registered function receives a `ReviewEntry` and the regex groups. `specific` is False for a sentence that names the
    best move but gives no reason.
    """

    def register_check(check_claim):
        CLAIMS.append((pattern, check_claim, specific))
        return check_claim

    return register_check


class ReviewEntry:
    """One move's entry from `loa analyse --to json`, parsed into moves and the positions that they lead to."""

    def __init__(self, position, entry):
        parse_move = position.parse_move
        self.position, self.move, self.best = position, parse_move(entry["move"]), parse_move(entry["best"])
        self.refutation, self.line = list(map(parse_move, entry["refutation"])), list(map(parse_move, entry["line"]))
        self.mover, self.opponent = position.turn, position.turn.opponent
        self.after_move, self.after_best = position.play(self.move), position.play(self.best)
        self.reply = self.refutation[0] if self.refutation else None
        self.refutation_end, self.best_end = (
            replay_moves(self.after_move, self.refutation),
            replay_moves(position, self.line),
        )
        assert self.line[0] == self.best != self.move

    @property
    def after_reply(self):
        return self.after_move.play(self.reply)
