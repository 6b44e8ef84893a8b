"""Crash test that kills the app with SIGKILL at random times, and checks that every displayed move was saved."""

import argparse
import random
import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from loa_tui.rules import PASS, VARIANTS, History
from loa_tui.session.user_session import get_or_create_local_player
from loa_tui.storage import Store
from loa_tui.storage.errors import CorruptGameError
from tests.support.program import LOA_COMMAND
from tests.support.terminal import Terminal

_PAIR = re.compile(r"(\d+)\.  (\S+)(?: +(\S+))? *$", re.MULTILINE)
_SINGLE = re.compile(r"(\d+)\.  (\S+)")


def find_latest_history_and_turn(data_directory: Path) -> tuple[History, bool] | None:
    """Return the history of the latest game and whether the computer is to move, or None if there is no game."""
    store = Store(data_directory)
    games = store.games.list_for_player(get_or_create_local_player(store).id, 1)
    store.close()
    if not games:
        return None
    if isinstance(latest := games[0], CorruptGameError):
        raise latest
    return latest.game.history, latest.game.history.position.turn != latest.game.human_side


def get_latest_history_and_turn(data_directory: Path) -> tuple[History, bool]:
    """Return the history of the latest game in `data_directory`, and whether the computer is to move.

    Raise `LookupError` if the database has no game.
    """
    if not (latest := find_latest_history_and_turn(data_directory)):
        raise LookupError(f"the store in {data_directory} has no game")
    return latest


def list_displayed_moves(history: History) -> list[str]:
    """Return the display notation of the moves of `history`, omitting Reversi passes like the on-screen move list."""
    return [
        position.format_move(move)
        for position, move in history.iter_plies()
        if position.HAS_MOVING_PIECES or move != PASS
    ]


def parse_move_list(terminal: Terminal, history: History) -> dict[int, str]:
    """Return the moves in the move list on `terminal`, keyed by their index in `list_displayed_moves(history)`."""
    panel = "\n".join(line[50:] for line in terminal.text.splitlines())
    if not history.start.HAS_MOVING_PIECES:
        return {int(move_number) - 1: move for move_number, move in _SINGLE.findall(panel)}
    rows = _PAIR.findall(panel)
    return {
        2 * int(move_number) - 2 + side: move for move_number, *moves in rows for side, move in enumerate(moves) if move
    }


def run_sigkill_recovery_trials(
    kill_count: int, seed: int, data_directory: Path, games: Sequence[str] = tuple(VARIANTS)
) -> tuple[int, int]:
    """Start the app in `data_directory`, play random moves and send SIGKILL, `kill_count` times.

    `games` holds the variant keys to choose from, and `seed` determines the moves and the kill times. Assert that every
    move on screen was stored. Return the number of moves checked, and the number of kills that happened during the
    computer's turn.
    """
    rng, checked_count, computer_turn_count = random.Random(seed), 0, 0
    for _ in range(kill_count):
        previous = find_latest_history_and_turn(data_directory)
        is_new_game = not previous or previous[0].outcome
        args = ["play", "--game", rng.choice(games), "--level", "hard"] if is_new_game else ["resume"]
        with Terminal([*LOA_COMMAND, *args], LOA_HOME=str(data_directory)) as terminal:
            terminal.wait_for_text("? help")
            if previous and not is_new_game and previous[0].moves:
                assert max(parse_move_list(terminal, previous[0])) >= len(list_displayed_moves(previous[0])) - 1, (
                    terminal.text
                )
            deadline, typed_ply = time.monotonic() + rng.uniform(0, 1.6), None
            while time.monotonic() < deadline:
                history, is_computer_turn = get_latest_history_and_turn(data_directory)
                if not history.outcome and not is_computer_turn and typed_ply != len(history.moves):
                    move, typed_ply = rng.choice(history.legal_moves()), len(history.moves)
                    terminal.send_keys("m" * move.magic + str(move).partition("=")[0])
                terminal.read_output(0.01)
            terminal.process.kill()
            terminal.wait_for_exit()
            history, is_computer_turn = get_latest_history_and_turn(data_directory)
            saved = list_displayed_moves(history)
            for index, shown in parse_move_list(terminal, history).items():
                assert saved[index : index + 1] == [shown], (
                    f"{shown} was move {index + 1} on screen, but the store has {saved}"
                )
                checked_count += 1
            computer_turn_count += is_computer_turn
    return checked_count, computer_turn_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as data_directory:
        checked_count, computer_turn_count = run_sigkill_recovery_trials(args.kills, args.seed, Path(data_directory))
    print(
        f"{args.kills} kills, {computer_turn_count} in the computer's turn: "
        f"all {checked_count} moves seen on screen were in the store"
    )


if __name__ == "__main__":
    main()
