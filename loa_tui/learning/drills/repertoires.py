"""Drill repertoires, built from a named opening, a study or the opening book."""

import difflib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from loa_tui.analysis.study.study import Study, list_studies
from loa_tui.engine.adapters import get_adapter
from loa_tui.engine.book import is_book_deeper_than_search, list_book_moves
from loa_tui.rules import VARIANTS, History, LoaError, Move, Position, Variant
from loa_tui.rules.opening_names import NamedOpening, find_position_opening_name, load_named_openings
from loa_tui.rules.symmetry import CanonicalPosition, compute_canonical_position
from loa_tui.rules.variants import REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.text import join_words, quote_input

BOOK_PLIES = 10
"""Length of a drill of the opening book."""
PLIES_AFTER_NAMED_OPENING = 6
"""Number of book plies drilled after the end of a named opening."""
# Softmax temperature for choosing a reply, as a fraction of the variant's score scale.
_REPLY_TEMPERATURE = 0.25
_NAMED_OPENING_WEIGHT = 3
# A rarely reached book position has had a shorter search than this, which is too unreliable to reject a move.
_MIN_BOOK_NODE_COUNT = 40_000
_BAD_GLYPHS = ("?", "??")

type _Lines = Mapping[CanonicalPosition, Mapping[CanonicalPosition, bool]]


@dataclass(frozen=True)
class Repertoire:
    """A set of opening lines to practise, starting from the position `start`."""

    title: str
    variant: Variant
    start: Position
    max_ply_count: int
    """Maximum length of a drilled line, in plies."""
    lines: _Lines = field(default_factory=dict)
    """Mapping from a position to its successor positions, each with whether it is a correct choice for the player."""
    uses_book: bool = True
    """Whether the opening book is used for positions outside `lines`."""

    def has_moves_for_position(self, position: Position) -> bool:
        """Return whether `self.lines` has an entry for `position` or for a symmetric position."""
        return compute_canonical_position(position) in self.lines

    def list_correct_moves(self, history: History) -> list[Move]:
        """Return the moves after `history` that the drill accepts from the player, main line first.

        Return an empty list if the game is over, `max_ply_count` is reached or the repertoire has no further move.
        """
        position = history.position
        if len(history.moves) >= self.max_ply_count or history.outcome:
            return []
        if self.has_moves_for_position(position) or not self.uses_book:
            return [move for move, is_sound in self._map_repertoire_moves_to_correctness(position).items() if is_sound]
        book_entries = list_book_moves(position) if is_book_deeper_than_search(position, _MIN_BOOK_NODE_COUNT) else []
        return [
            entry.move
            for entry in book_entries
            if book_entries[0].value - entry.value <= get_adapter(position).default_noise
        ]

    def compute_opponent_move_weights(self, history: History) -> dict[Move, float]:
        """Return the opponent's possible moves after `history`, each mapped to its weight for a random choice.

        A move is omitted if the repertoire has no correct answer to it.
        """
        position = history.position
        if history.outcome:
            return {}
        if self.has_moves_for_position(position) or not self.uses_book:
            weights = dict.fromkeys(self._map_repertoire_moves_to_correctness(position), 1.0)
        else:
            weights = _compute_book_move_weights(position)
        return {move: weight for move, weight in weights.items() if self.list_correct_moves(history.play(move))}

    def _map_repertoire_moves_to_correctness(self, position: Position) -> dict[Move, bool]:
        successors = self.lines.get(compute_canonical_position(position), {})
        successor_by_move = {
            move: compute_canonical_position(position.play_unchecked(move)) for move in position.legal_moves()
        }
        return {
            move: is_sound
            for canonical_position, is_sound in successors.items()
            for move in successor_by_move
            if successor_by_move[move] == canonical_position
        }


def _compute_book_move_weights(position: Position) -> dict[Move, float]:
    book_entries, scale, weights = list_book_moves(position), _REPLY_TEMPERATURE * get_adapter(position).score_scale, {}
    for move, value in book_entries:
        name_weight = _NAMED_OPENING_WEIGHT if find_position_opening_name(position.play_unchecked(move)) else 1
        weights[move] = name_weight * math.exp((value - book_entries[0].value) / scale)
    return weights


def build_book_repertoire(variant: Variant) -> Repertoire:
    """Return a repertoire that takes its moves from the opening book of `variant`, up to `BOOK_PLIES` plies."""
    return Repertoire(f"The book of {variant.title}", variant, variant.create_position(), BOOK_PLIES)


def build_opening_repertoire(opening: NamedOpening) -> Repertoire:
    """Return a repertoire with the moves of `opening`, followed by `PLIES_AFTER_NAMED_OPENING` opening book plies."""
    canonical_positions = list(
        map(compute_canonical_position, History.from_moves(REVERSI.create_position(), opening.moves).positions)
    )
    lines = {parent: {child: True} for parent, child in pairwise(canonical_positions)}
    return Repertoire(
        opening.name, REVERSI, REVERSI.create_position(), len(opening.moves) + PLIES_AFTER_NAMED_OPENING, lines
    )


def build_study_repertoire(study: Study) -> Repertoire:
    """Return a repertoire of every line in `study`.

    A move annotated "?" or "??" is never correct for the player, but the opponent may play it.
    """
    lines: dict[CanonicalPosition, dict[CanonicalPosition, bool]] = defaultdict(dict)
    nodes = list(study.tree.root.iter_nodes())
    for node in nodes:
        if node.parent:
            is_sound = node.nag_suffix.partition(" ")[0] not in _BAD_GLYPHS
            lines[compute_canonical_position(node.parent.position)].setdefault(
                compute_canonical_position(node.position), is_sound
            )
    max_ply_count = max(node.ply for node in nodes)
    return Repertoire(study.name, study.tree.game.variant, study.tree.root.position, max_ply_count, dict(lines), False)


def resolve_repertoire(user: UserSession, name: str, variant: Variant | None = None) -> Repertoire:
    """Return the repertoire that `name` identifies for `user`.

    `name` is the name of an opening or a study, a prefix of such a name, a study ID in the form `study 3`, or a variant
    key. An empty `name` selects the opening book of `variant`, by default Reversi. Raise `LoaError` unless exactly one
    repertoire matches.
    """
    normalized_name = _normalize_name_for_matching(name)
    if not normalized_name or normalized_name in VARIANTS:
        return build_book_repertoire(VARIANTS.get(normalized_name) or variant or REVERSI)
    builders_by_name: dict[str, tuple[str, Callable[[], Repertoire]]] = {}
    for opening in load_named_openings() if variant in (None, REVERSI) else ():
        for alias in (opening.name, *opening.name.split("/")):
            builders_by_name[_normalize_name_for_matching(alias)] = (
                opening.name,
                partial(build_opening_repertoire, opening),
            )
    for row in list_studies(user):
        for alias in (row.name, f"study {row.id}") if not variant or row.variant is variant else ():
            builders_by_name.setdefault(
                _normalize_name_for_matching(alias), (row.name, partial(load_study_repertoire, user, row.id))
            )
    matches = dict(
        [builders_by_name[normalized_name]]
        if normalized_name in builders_by_name
        else (builders_by_name[key] for key in builders_by_name if key.startswith(normalized_name))
    )
    if len(matches) == 1:
        return matches.popitem()[1]()
    if suggestions := list(matches) or [
        builders_by_name[key][0] for key in difflib.get_close_matches(normalized_name, builders_by_name)
    ]:
        raise LoaError(
            f"{quote_input(name)} is not one opening's or study's name; "
            f"did you mean {join_words(suggestions[:4], 'or')}?"
        )
    raise LoaError(f"no opening or study{f' of {variant.title}' if variant else ''} is called {quote_input(name)}")


def load_study_repertoire(user: UserSession, study_id: int) -> Repertoire:
    """Return the repertoire of `user`'s study `study_id`."""
    return build_study_repertoire(Study.from_id(user, study_id))


def _normalize_name_for_matching(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
