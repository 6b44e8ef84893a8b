"""Shared test data, and helpers that play games, edit the database and run the CLI."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from loa_tui.club import lobby
from loa_tui.engine import move_selection
from loa_tui.engine.kernel.limits import COMPILED, SearchLimits
from loa_tui.game import new_games, saved_games
from loa_tui.game.setup import GameSetup
from loa_tui.rules import BLACK, VARIANTS, History
from loa_tui.rules.time_control import parse_server_time_control
from loa_tui.rules.variants import REVERSI
from loa_tui.storage.files import STORE_FILE_NAME
from tests.support.program import LOA_COMMAND
from tools.engine.players import SHARED_DIRECTORY, InProcessPlayer

if CAN_FORK := sys.platform != "win32":
    from tests.support import forked_cli

only_unix = pytest.mark.skipif(sys.platform == "win32", reason="needs a Unix")
NO_SUCH_FILE = "not found" if sys.platform == "win32" else "No such file"
"""The operating system's message for a missing file."""
only_compiled = pytest.mark.skipif(not COMPILED, reason="too slow for the interpreted kernel")
CASES_DIRECTORY = Path(__file__).parents[1] / "cases"
TEST_DATA_DIRECTORY = Path(__file__).parents[1] / "data"
RELEASE_1 = TEST_DATA_DIRECTORY / "release_1"
RELEASE_2 = TEST_DATA_DIRECTORY / "release_2"
SAMPLE_GAMES = json.loads((CASES_DIRECTORY / "records/expected.json").read_text())
SHORTEST_GAME = "d1b3 h5g4 b1b4 g4g1 b4e7 a3c1 b3e6 h3f1 e1e5"
WIPE_OUT = "e6 f4 e3 f6 g5 d6 e7 f5 c5"
CONNECT_IN_ONE = "l6l/8/8/3LL3/2L5/8/6l1/l2L4 w"  # by d1d3
BOTH_CONNECT = "6ll/8/8/4L3/1L1l4/4L3/8/8 w"  # by b4d4
THREATENED = "5L2/4Ll2/2LlL1l1/1L2lLl1/3lLLlL/6l1/8/8 w"  # by d4f6, which only f8g7 stops
# After h8h5, White's two corners are walled in.
WHITE_GETS_STUCK = "lL5L/LL6/8/8/8/8/6LL/6Ll w"


def get_public_data_path(name):
    path = SHARED_DIRECTORY / "public" / name
    if not path.exists():
        pytest.skip(f"{path} is other people's data, which a clone does not have")
    return path


def load_variant_test_cases(variant_key):
    return [json.loads(line) for line in (CASES_DIRECTORY / f"{variant_key}.jsonl").read_text().splitlines()]


def build_history(variant_key, moves="", position=None, **options):
    return History.from_moves(VARIANTS[variant_key].create_position(position, options), moves.split())


def build_random_history(variant_key, seed, max_plies=300, **options):
    rng, history = random.Random(seed), build_history(variant_key, **options)
    while not history.outcome and len(history.moves) < max_plies:
        history = history.play(rng.choice(history.legal_moves()))
    return history


def play_engine_games(variant_key, first, second, game_count):
    for seed in range(game_count):
        history, players = build_history(variant_key), (InProcessPlayer(first), InProcessPlayer(second))
        for index, player in enumerate(players):
            player.start_game(2 * seed + index)
        while not history.outcome:
            history = history.play(players[history.position.turn].choose_move(history))
        yield history


def play_moves(session, moves):
    """Play the space-separated `moves` in `session`, with the engine's reply after each."""
    for move_text in moves.split():
        session.play_move(session.history.start.parse_move(move_text))
        play_engine_replies(session)


def start_live_game(black, white, clock=None, casual=False, moves=""):
    """Start a live Reversi game between the users `black` and `white`, play `moves`, and return both sessions."""
    lobby.create_challenge(black, REVERSI, white.player.id, BLACK, clock and parse_server_time_control(clock), casual)
    game_id = lobby.accept_challenge(white, lobby.list_challenges(white)[-1]).stored_game.id
    sessions = saved_games.open_game(black, game_id), saved_games.open_game(white, game_id)
    for ply, move in enumerate(moves.split()):
        play_moves(sessions[ply % 2], move)
        sessions[1 - ply % 2].sync_with_store()
    return sessions


def play_engine_replies(session):
    while session.is_engine_turn:
        search_task = session.create_search_task()
        session.apply_engine_move(search_task, search_task.run(SearchLimits()))


def get_alphabetically_first_move(history):
    """Return the alphabetically first legal move in `history`, as a deterministic substitute for a player."""
    return min(history.legal_moves(), key=str)


def play_until_game_over(session):
    play_engine_replies(session)
    while not session.game.outcome:
        play_moves(session, str(get_alphabetically_first_move(session.history)))
    return session


def play_until_win(session):
    """Play the user's side of `session` with the "hard" engine level until the game ends, and return `session`.

    Assert that the user wins. The opponent in `session` must be a weaker engine level.
    """
    while not session.game.outcome:
        play_moves(session, str(move_selection.choose_move(session.history, "hard", 1, SearchLimits())))
    assert session.game.outcome.winner in session.own_sides
    return session


def execute_sql(path, sql):
    """Execute `sql` on the database at `path` through a separate connection, and return its rows."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


@contextmanager
def lock_store(data_directory, block_readers=False):
    with closing(sqlite3.connect(data_directory / STORE_FILE_NAME, isolation_level=None)) as connection:
        if block_readers:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("BEGIN EXCLUSIVE")
        yield


def read_checkpointed_moves(path):
    """Return each game's moves from a copy of the SQLite file `path`, ignoring data still in its write-ahead log."""
    with tempfile.TemporaryDirectory() as directory:
        return [moves for (moves,) in execute_sql(shutil.copy(path, directory), "SELECT moves FROM games ORDER BY id")]


def run_cli(*arguments, text="", cwd=None, **env):
    """Run `loa` with `arguments` and the standard input `text`, and return (exit status, stdout, stderr).

    The command runs in a new interpreter if `cwd` or `env` is given, or if the subcommand is `engine` or `serve`.
    Otherwise it runs in a forked process.
    """
    input_bytes = text if isinstance(text, bytes) else text.encode()
    if CAN_FORK and not (cwd or env or arguments[:1] in (("engine",), ("serve",))):
        return forked_cli.run_cli_in_fork(arguments, input_bytes)
    command = [*LOA_COMMAND, *map(str, arguments)]
    result = subprocess.run(command, input=input_bytes, capture_output=True, cwd=cwd, env=os.environ | env, timeout=120)
    return result.returncode, *(output.decode().replace(os.linesep, "\n") for output in (result.stdout, result.stderr))


def start_game(user, variant, level, side=BLACK, start=None):
    """Start a game of `variant` with `user` on `side`, from the position `start` or else the standard start position.

    `level` is the engine opponent's level, or None for two local players. Return the game's session.
    """
    return new_games.start_game(user, GameSetup(variant, level, side), start)
