"""Print what the author of a lesson needs: candidate positions, facts about a position, or a game to annotate."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

from loa_tui.analysis import judgment
from loa_tui.analysis.explanations import describe_visible_benefit, loa_features, reversi_features
from loa_tui.analysis.explanations.context import list_immediate_wins
from loa_tui.engine import move_selection
from loa_tui.engine.adapter import Analysis
from loa_tui.engine.engine import Engine
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles import PuzzleKind, goals
from loa_tui.learning.puzzles.collection import KINDS_BY_THEME, read_puzzle_file
from loa_tui.rules import BLACK, PASS, VARIANTS, History, Move, Position, Side, Variant
from loa_tui.rules.bitboard import SQUARE_NAMES, format_squares
from tools.course import scores
from tools.course.transcript import format_diagram

NODE_LIMIT = 20_000
WINNER_NODE_LIMIT = 200_000
CANDIDATE_DIRECTORY = Path("build/course-candidates")
"""Optional files in the format of the bundled puzzles, which are read before those."""


def format_move_facts(position: Position, move: Move) -> str:
    """Return what the rules alone say about `move` in `position`."""
    child = position.play(move)
    if move == PASS or child.get_outcome():
        return str(child.get_outcome() or "a pass")
    if not position.HAS_MOVING_PIECES:
        replies = " ".join(map(str, child.legal_moves()))
        new_squares = " ".join(
            SQUARE_NAMES[square] for square in reversi_features.find_newly_playable_squares(position, move)
        )
        flips = format_squares(position.compute_captured_mask(move))
        return f"flips {flips}; leaves {len(child.legal_moves())}: {replies}; new: {new_squares or 'none'}"
    describers = (goals.describe_cut, goals.describe_block, goals.describe_count_change)
    facts = [
        f"{loa_features.format_board_line_name(move)} holds {loa_features.count_line_pieces(position, move)}",
        f"own groups {len(child.list_groups(position.turn))}",
        describe_visible_benefit(position, Analysis((move,), 0, False)),
        *(describe(position, move) for describe in describers),
        f"then {format_captures(child)}",
    ]
    return "; ".join(dict.fromkeys(filter(None, facts)))


def format_captures(position: Position) -> str:
    captures = [
        position.format_move(move) for move in position.legal_moves() if loa_features.is_capture(position, move)
    ]
    wins = list(map(position.format_move, list_immediate_wins(position)))
    win_text = f", and joins with {' '.join(wins)}" if wins else ""
    return f"{position.turn.display_name} can capture {' '.join(captures) or 'nothing'}{win_text}"


def format_move_report(position: Position, move: Move) -> str:
    score = scores.score_move(position, move, NODE_LIMIT)
    proof = f" proven {score.score}" if score.is_exact else ""
    continuation, facts = " ".join(score.line[1:5]), format_move_facts(position, move)
    return f"{position.format_move(move)} {score.probability:.0%}{proof} [{continuation}] {facts}"


def iter_position_report(position: Position, theme: str, line_count: int = 2) -> Iterator[str]:
    """Yield lines that show `position`, its best `line_count` moves, and the likely wrong moves for `theme`."""
    yield f'position = "{position}"'
    yield format_diagram(position)
    if position.HAS_MOVING_PIECES:
        for side in Side:
            groups = " | ".join(map(format_squares, position.list_groups(side)))
            yield f"{format_captures(loa_features.replace_side_to_move(position, side))}. Groups: {groups}"
    else:
        yield f"{position.turn.display_name} can play {' '.join(map(str, position.legal_moves()))}"
    lines = scores.search_best_moves(position, position.legal_moves(), NODE_LIMIT, line_count)
    best_moves = [position.parse_move(line.line[0]) for line in lines]
    likely_moves = scores.list_likely_wrong_moves(theme, position, best_moves[:1])
    for move in dict.fromkeys(best_moves + likely_moves):
        label = "best" if move == best_moves[0] else "likely" if move in likely_moves else "next"
        yield f"  {label}: {format_move_report(position, move)}"


def list_candidate_positions(theme: str, for_exceptions: bool) -> list[Position]:
    """Return positions with Black to move whose best move is on `theme`, or else is not although another move is."""
    theme_kind, positions = KINDS_BY_THEME[theme], []
    other_kinds = [kind for kind in PuzzleKind if kind.variant is theme_kind.variant and kind is not theme_kind]
    for kind in other_kinds if for_exceptions else [theme_kind]:
        for path in filter(Path.exists, (CANDIDATE_DIRECTORY / kind.path.name, kind.path)):
            for puzzle in read_puzzle_file(path, kind):
                if (position := kind.variant.create_position(puzzle.position)).turn is BLACK:
                    positions.append((position, position.parse_move(puzzle.solution)))
    if not for_exceptions:
        return list(dict(positions))
    return [
        position
        for position, solution in random.Random(1).sample(positions, min(len(positions), 300))
        if (moves := scores.list_theme_moves(theme, position)) and solution not in moves
    ]


def play_model_game(variant: Variant, winner: Side, loser_level: str, seed: int) -> History:
    """Return a game from the start position of `variant`, in which `winner` plays a deep search's moves."""
    history = History.from_moves(variant.create_position())
    while not history.outcome:
        if history.position.turn is winner:
            search_limits = SearchLimits(WINNER_NODE_LIMIT)
            move = Engine(history.start, scores.HASH_KILOBYTES).search_position(history, search_limits, seed).move
        else:
            move = move_selection.choose_move(history, loser_level, seed, SearchLimits())
        history = history.play(move)
    return history


def iter_game_report(history: History, winner: Side) -> Iterator[str]:
    """Yield lines that show the board before each move of `winner` in `history`, with facts about every move."""
    for ply, (position, move) in enumerate(history.iter_plies()):
        if position.turn is winner:
            yield format_diagram(position)
        yield f"{history.get_move_number(ply)}. {position.turn.display_name} {format_move_report(position, move)}"
        if position.turn is not winner and ply + 1 < len(history.moves):
            before, after = (
                judgment.run_shallow_analysis(history.get_prefix(count), None, 3000) for count in (ply, ply + 1)
            )
            if sentence := judgment.assess_move(history.get_prefix(ply), move, before, after).explanation.sentence:
                yield f"   review: {sentence}"
    yield f"{format_diagram(history.position)}\n{history.outcome}"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    candidates = commands.add_parser("candidates", help="positions on a theme, easiest first")
    candidates.add_argument("theme", choices=KINDS_BY_THEME)
    candidates.add_argument("--exceptions", action="store_true", help="positions whose moves on the theme are wrong")
    candidates.add_argument("--count", type=int, default=12)
    candidates.add_argument("--skip", type=int, default=0)
    candidates.add_argument("--stride", type=int, default=1, help="show every nth position")
    single = commands.add_parser("position", help="one position")
    single.add_argument("game", choices=VARIANTS)
    single.add_argument("position", help='its notation, or "start"')
    single.add_argument("moves", nargs="*", help="moves to play first")
    single.add_argument("--theme", default="")
    single.add_argument("--also", nargs="*", default=[], metavar="MOVE", help="other moves to report")
    game = commands.add_parser("game", help="play a game to annotate")
    game.add_argument("game", choices=VARIANTS)
    game.add_argument("--winner", type=lambda name: Side[name.upper()], default=BLACK, metavar="{black,white}")
    game.add_argument("--level", default="10", help="the loser's level")
    game.add_argument("--seed", type=int, default=1)
    args = parser.parse_args(argv)
    if args.command == "candidates":
        positions = list_candidate_positions(args.theme, args.exceptions)
        print(f"{len(positions)} candidates")
        for position in positions[args.skip :: args.stride][: args.count]:
            print(*iter_position_report(position, args.theme), "", sep="\n")
    elif args.command == "position":
        start = VARIANTS[args.game].create_position(None if args.position == "start" else args.position)
        position = History.from_moves(start, args.moves).position
        print(*iter_position_report(position, args.theme, 4), sep="\n")
        print(*(f"  also: {format_move_report(position, position.parse_move(move))}" for move in args.also), sep="\n")
    else:
        history = play_model_game(VARIANTS[args.game], args.winner, args.level, args.seed)
        print(*iter_game_report(history, args.winner), sep="\n")


if __name__ == "__main__":
    main()
