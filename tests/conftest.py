import gc
import random
import sys
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from loa_tui.analysis import review
from loa_tui.analysis.study import live_analysis
from loa_tui.club import lobby
from loa_tui.engine import move_selection
from loa_tui.game import saved_games, setup
from loa_tui.game import session as game_session
from loa_tui.learning import coach
from loa_tui.protocols import driver
from loa_tui.rules import BLACK, daily
from loa_tui.rules.variants import REVERSI
from loa_tui.session.user_session import UserSession
from loa_tui.tui.screens import game, practice
from tests.support.helpers import play_moves
from tests.support.program import create_interpreted_copy
from tests.support.terminal import Terminal
lazy from tests.support.server_process import ServerProcess

if sys.platform == "win32":
    # These need SSH or a pseudo-terminal.
    collect_ignore = ["server", "tui/test_terminal.py", "tui/test_graphics.py"]
    # These drive a Chromium, which would have to be Windows' own.
    collect_ignore += ["web/test_page.py", "web/test_tournament_e2e.py", "web/test_crash_recovery.py"]
    # NumPy does not load under Wine 8, and the architecture checks do not depend on the platform.
    collect_ignore += ["tools/test_train.py", "test_architecture.py"]

# Property tests use the same examples in every run, and have no deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Exclude objects created at import time from garbage collection, which saves a tenth of the test run time."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    """Isolate each test from the real data directory and from the user's terminal settings."""
    monkeypatch.setenv("LOA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOGNAME", "ann")
    monkeypatch.setenv("TERM", "xterm-256color")
    for name in ("NO_COLOR", "COLORTERM"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(game, "MIN_REPLY_SECONDS", 0)
    monkeypatch.setattr(practice, "MIN_REPLY_SECONDS", 0)
    monkeypatch.setattr(coach, "HINT_SECONDS", 0.02)
    monkeypatch.setattr(review, "NODES_PER_POSITION", 20_000)
    monkeypatch.setattr(review, "NODES_PER_REVIEW", 500_000)
    monkeypatch.setattr(move_selection, "EXPERT_SECONDS", 0.02)


@pytest.fixture
def short_analysis_timeout(monkeypatch):
    """Shorten the idle timeout of live analysis, so that its search does not use a CPU core for the whole test."""
    monkeypatch.setattr(live_analysis, "IDLE_SECONDS", 0.1)
    monkeypatch.setattr(live_analysis, "SERVER_IDLE_SECONDS", 0.1)


@pytest.fixture(autouse=True)
def rng(monkeypatch):
    """Seed the program's random choices of game seeds, openings, sides and puzzles, and return the generator."""
    rng = random.Random(1)
    for module in (setup, lobby, driver):
        monkeypatch.setattr(module, "secrets", SimpleNamespace(randbits=rng.getrandbits, randbelow=rng.randrange))
    random.seed(1)
    return rng


@pytest.fixture
def user():
    user = UserSession.open_local()
    user.update_settings(animation=False)
    yield user
    user.store.close()


@pytest.fixture
def set_daily_clock(monkeypatch):
    """Freeze the daily challenge clock at 2026-03-14 12:00 UTC, and return a function that sets that clock.

    The function takes an ISO 8601 time.
    """

    def set_time(iso_time):
        monkeypatch.setattr(daily, "get_utc_now", lambda: datetime.fromisoformat(iso_time).replace(tzinfo=UTC))

    set_time("2026-03-14T12:00")
    return set_time


@pytest.fixture
def advance_game_clock(monkeypatch):
    """Freeze the game clocks, and return a function that advances them by a number of seconds."""
    increments = [0]
    monkeypatch.setattr(game_session, "get_monotonic_time", lambda: sum(increments))
    return increments.append


@pytest.fixture(scope="session")
def interpreted_package_directory(tmp_path_factory):
    """Return a working directory in which `python -m loa_tui` runs as pure Python, without compiled modules."""
    return create_interpreted_copy(tmp_path_factory.mktemp("interpreted"))


@pytest.fixture
def live_game_sessions(user):
    """Return the game sessions of Black, White and a spectator in a live game of Reversi."""
    users = [UserSession(user.store, user.store.players.register_player(name, name)) for name in ("bob", "cy", "dee")]
    for connection_id, connected_user in enumerate(users):
        user.store.lobby.add_connection(connection_id, connected_user.player.id)
    lobby.create_challenge(users[0], REVERSI, users[1].player.id, BLACK)
    assert not user.store.lobby.list_challenges(users[2].player)
    white = lobby.accept_challenge(users[1], user.store.lobby.list_challenges(users[1].player)[0])
    return (
        saved_games.open_game(users[0], white.stored_game.id),
        white,
        saved_games.open_game(users[2], white.stored_game.id),
    )


@pytest.fixture
def started_live_game(live_game_sessions):
    """Play one move for each side in the game of the `live_game_sessions` fixture, and return those sessions."""
    for mover, move in zip(live_game_sessions, ("f5", "d6"), strict=False):
        play_moves(mover, move)
        for session in live_game_sessions:
            session.sync_with_store()
    return live_game_sessions


@pytest.fixture
def advance_wall_clock(monkeypatch):
    """Freeze `time.time`, and return a function that advances it by a number of seconds."""
    increments = [time.time()]
    monkeypatch.setattr(time, "time", lambda: sum(increments))
    return increments.append


@pytest.fixture
def connect_member(user):
    """Return a function that registers a club member and records them as connected, without starting a server.

    The member's connection ID equals their player ID.
    """

    def connect_user(name, key=None):
        member = UserSession(user.store, user.store.players.register_player(key or name, name))
        member.key_fingerprint = key or name
        user.store.lobby.add_connection(member.player.id, member.player.id)
        return member

    return connect_user


@pytest.fixture(autouse=sys.platform == "win32")
def skip_unix_features(monkeypatch):
    """On Windows, skip a test when it first uses a pseudo-terminal or SSH."""

    def skip_test(*arguments, **options):
        pytest.skip("needs a Unix")

    monkeypatch.setattr(Terminal, "__init__", skip_test)
    for name in ("connect_ssh", "build_ssh_command", "signal_all_processes"):
        monkeypatch.setattr(ServerProcess, name, skip_test)
