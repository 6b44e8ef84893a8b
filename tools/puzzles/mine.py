"""Mine and verify puzzles from seeded engine games, and write their files in loa_tui/learning/puzzles.

Kinds whose games have the same settings share those games and their searches, so name them in one command. The files
are written on an interrupt too, and --extend resumes from them.
"""

import argparse
import random
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from loa_tui.engine import move_selection
from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.learning.puzzles import PuzzleKind, load_puzzles
from loa_tui.rules import History, Move, Position, Variant
from tools.engine.openings import generate_opening
from tools.puzzles import endings, middle_games

# Puzzles with the same move count are ordered by how many of these engine levels fail to solve them.
DIFFICULTY_LEVELS = ("2", "4", "6", "8", "10", "12")
CLUB_LEVELS = ("5", "6", "7", "8", "9")
MAX_GAME_PLIES = 200

type Solutions = dict[int, dict[Position, Move]]
"""The puzzles of one kind: for each `Puzzle.move_count`, the solution of each position."""


class MiningConfig(NamedTuple):
    """Settings for mining one kind of puzzle.

    `target_counts` maps each `Puzzle.move_count` to the number of puzzles required. `find_solution` returns a
    position's solution move, or None if the position is not a valid puzzle. `level_names` are the engine levels that
    play the games from which the positions are taken.
    """

    target_counts: dict[int, int]
    find_solution: Callable[[Position, int], Move | None]
    level_names: tuple[str, ...]
    heading: str
    ply_slice: slice = slice(-16, -1)
    """The positions of each game to search."""


def build_middlegame_config(kind: PuzzleKind, target_counts: dict[int, int]) -> MiningConfig:
    find_solution = partial(middle_games.find_solution, kind)
    return MiningConfig(target_counts, find_solution, CLUB_LEVELS, "Moves that the gain takes", slice(8, -6))


MINING_CONFIGS = {
    PuzzleKind.CONNECT: MiningConfig(
        {1: 220, 2: 340, 3: 220, 4: 60}, endings.find_unique_connecting_move, ("medium", "hard"), "Moves to join"
    ),
    PuzzleKind.DEFENCE: MiningConfig(
        {1: 150, 2: 90, 3: 20}, endings.find_unique_defending_move, ("6", "7", "8", "9"), "Moves that the enemy needs"
    ),
    PuzzleKind.REVERSI: MiningConfig(
        dict.fromkeys(range(3, 13), 90), endings.find_unique_winning_move, ("8", "9", "10"), "Empty squares"
    ),
    PuzzleKind.PARITY: MiningConfig(
        dict.fromkeys(range(5, 11), 70), endings.find_unique_parity_move, ("9", "10"), "Empty squares"
    ),
    PuzzleKind.ROLLOVER: MiningConfig(
        dict.fromkeys(range(2, 9), 30), endings.find_unique_winning_move, ("9", "10", "11"), "Empty squares"
    ),
    **{
        kind: build_middlegame_config(kind, target_counts)
        for kind, target_counts in {
            PuzzleKind.WIN_A_PIECE: {1: 110, 2: 30},
            PuzzleKind.SAVE_A_PIECE: {1: 140},
            PuzzleKind.CUTTING: {1: 140},
            PuzzleKind.WALLS: {1: 110},
            PuzzleKind.COUNTS: {1: 110},
            PuzzleKind.CENTRE: {1: 100},
            PuzzleKind.STRAGGLERS: {1: 100},
            PuzzleKind.WIN_A_CORNER: {2: 110},
            PuzzleKind.WIN_A_TEMPO: {1: 110},
            PuzzleKind.MOBILITY: {1: 200},
            PuzzleKind.EDGES: {1: 150},
        }.items()
    },
}


def generate_self_play_history(variant: Variant, level_names: tuple[str, ...], rng: random.Random) -> History:
    """Return a game of `variant` from a random opening, between two levels that `rng` picks from `level_names`."""
    history, seed = generate_opening(variant, rng, held_out=False), rng.getrandbits(32)
    levels = [rng.choice(level_names) for _ in range(2)]
    while not history.outcome and len(history.moves) < MAX_GAME_PLIES:
        history = history.play(move_selection.choose_move(history, levels[history.position.turn], seed, SearchLimits()))
    return history


def estimate_puzzle_difficulty(position: Position, solution: Move) -> tuple[int, int]:
    failure_count = sum(
        move_selection.choose_move(History.from_moves(position), level, 1, SearchLimits()) != solution
        for level in DIFFICULTY_LEVELS
    )
    return failure_count, len(position.legal_moves())


def list_pending_lengths(kind: PuzzleKind, solutions: Solutions) -> list[int]:
    """Return each move count for which `solutions` has fewer puzzles than `kind` requires, largest first."""
    target_counts = MINING_CONFIGS[kind].target_counts
    return [length for length in reversed(target_counts) if len(solutions[length]) < target_counts[length]]


def iter_game_puzzles(
    kind: PuzzleKind, history: History, lengths: list[int], used_positions: Collection[Position]
) -> Iterator[tuple[int, Position, Move]]:
    """Yield the move count, position and solution of each puzzle of `kind` in `history`, except `used_positions`."""
    config = MINING_CONFIGS[kind]
    positions = history.positions[config.ply_slice]
    if kind is PuzzleKind.DEFENCE:
        # Such positions are rare in games, so positions one move away are searched too.
        positions += tuple(position.play_unchecked(move) for position in positions for move in position.legal_moves())
    for length in lengths:
        for position in positions:
            if position not in used_positions and (move := config.find_solution(position, length)):
                yield length, position, move


def add_puzzles(solutions_by_kind: Mapping[PuzzleKind, Solutions], rng: random.Random) -> Iterator[PuzzleKind]:
    """Add puzzles to `solutions_by_kind` until every kind has its target counts, and yield the kind of each."""
    used_positions = {
        position for solutions in solutions_by_kind.values() for moves in solutions.values() for position in moves
    }
    while kinds := [kind for kind, solutions in solutions_by_kind.items() if list_pending_lengths(kind, solutions)]:
        histories: dict[tuple[Variant, tuple[str, ...]], History] = {}
        # A position that suits several kinds goes to the one with the fewest puzzles.
        for kind in sorted(kinds, key=lambda kind: sum(map(len, solutions_by_kind[kind].values()))):
            if (source := (kind.variant, MINING_CONFIGS[kind].level_names)) not in histories:
                histories[source] = generate_self_play_history(*source, rng)
            lengths = list_pending_lengths(kind, solutions_by_kind[kind])
            # Take one puzzle of a kind per game, since a long puzzle would reveal the solution of a shorter one.
            if puzzle := next(iter_game_puzzles(kind, histories[source], lengths, used_positions), None):
                length, position, solution = puzzle
                solutions_by_kind[kind][length][position] = solution
                used_positions.add(position)
                yield kind


def load_solutions(kind: PuzzleKind, should_verify: bool) -> Solutions:
    """Return the bundled puzzles of `kind`. If `should_verify` is true, omit those that no longer meet its criteria."""
    config = MINING_CONFIGS[kind]
    solutions: Solutions = {length: {} for length in config.target_counts}
    for puzzle in load_puzzles(kind):
        position = kind.variant.create_position(puzzle.position)
        if not should_verify or str(config.find_solution(position, puzzle.move_count)) == puzzle.solution:
            solutions[puzzle.move_count][position] = position.parse_move(puzzle.solution)
    return solutions


def write_puzzle_file(path: Path, kind: PuzzleKind, solutions: Solutions) -> None:
    lines = [f"# {MINING_CONFIGS[kind].heading}, the only right move, and the position. Made by tools/puzzles/mine.py."]
    for length, puzzles in solutions.items():
        ordered = sorted(puzzles.items(), key=lambda puzzle: estimate_puzzle_difficulty(*puzzle))
        lines += [f"{length} {solution} {position}" for position, solution in ordered]
    path.write_text("\n".join(lines) + "\n")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Progress is keyed by position, so newly mined puzzles count as unsolved."
    )
    parser.add_argument(
        "kinds", nargs="+", type=PuzzleKind, choices=list(PuzzleKind), metavar="KIND", help=", ".join(PuzzleKind)
    )
    parser.add_argument("--seed", type=int, default=1)
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--keep", action="store_true", help="replace only the puzzles that fail their checks")
    existing.add_argument("--extend", action="store_true", help="keep all puzzles, without checking them again")
    args = parser.parse_args(argv)
    solutions_by_kind: dict[PuzzleKind, Solutions] = {
        kind: load_solutions(kind, args.keep)
        if args.keep or args.extend
        else {length: {} for length in MINING_CONFIGS[kind].target_counts}
        for kind in args.kinds
    }
    try:
        for kind in tqdm(add_puzzles(solutions_by_kind, random.Random(args.seed)), unit="puzzle"):
            tqdm.write(f"{kind}: {sum(map(len, solutions_by_kind[kind].values()))}")
    finally:
        for kind, solutions in solutions_by_kind.items():
            write_puzzle_file(kind.path, kind, solutions)


if __name__ == "__main__":
    main()
