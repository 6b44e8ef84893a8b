"""Test helpers that navigate to each TUI screen, and create the data that the screens display."""

from textual import events

from loa_tui.club import lobby
from loa_tui.rules import BLACK
from loa_tui.rules.game import GameConfig
from loa_tui.rules.time_control import TimeControl
from loa_tui.rules.tournament import PairingSystem, TournamentConfig
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import Backend
from loa_tui.session.user_session import UserSession
from loa_tui.tournament import lifecycle
from loa_tui.tournament.runner import TournamentRunner
from tests.support.helpers import SHORTEST_GAME, play_moves, start_game

# The steps from the home screen to each screen. A capitalized step is a menu row or a tab, and any other is a key.
SCREEN_PATHS = {
    "HomeScreen": [],
    "GameScreen": ["Play"],
    "NewGameScreen": ["n"],
    "HelpScreen": ["?"],
    "LessonListScreen": ["Lessons"],
    "PuzzleListScreen": ["Puzzles"],
    "PracticeScreen": ["Puzzles", "enter"],
    "DrillListScreen": ["Drills"],
    "StudyListScreen": ["Study"],
    "StudyScreen": ["Study", "enter"],
    "EditorScreen": ["Study", "Set up a position"],
    "OpenRecordScreen": ["Study", "Open a record"],
    "CollectionScreen": ["paste"],
    "StatisticsScreen": ["Record"],
    "SavedGamesScreen": ["Saved games"],
    "ReviewSummaryScreen": ["Saved games", "w"],
    "LeaderboardScreen": ["Leaderboard"],
    "SettingsScreen": ["Settings"],
    "LobbyScreen": ["Club"],
    "ChallengeScreen": ["Club", "enter"],
    "InvitationScreen": ["Club", "down", "enter", "enter"],
    "TournamentListScreen": ["Club", "Tournaments"],
    "NewTournamentScreen": ["Club", "Tournaments", "Make a tournament"],
    "TournamentScreen": ["Club", "Tournaments", "enter"],
    "PairingsScreen": ["Club", "Tournaments", "enter", "g"],
    "CrosstableScreen": ["Club", "Tournaments", "enter", "c"],
    "StandingsScreen": ["Club", "Standings"],
    "MemberListScreen": ["Club", "Members"],
    "MemberScreen": ["Club", "Members", "down", "enter"],
    "SshKeysScreen": ["Club", "Your keys"],
}


class RemoteBackend(Backend):
    is_remote = True


def populate_user_session(user, is_remote):
    """Save one finished game for `user`, and return the session.

    If `is_remote`, also create a challenge and a tournament, and return a new session with a remote backend.
    """
    if is_remote:
        user = UserSession(user.store, user.player, RemoteBackend())
    bob = UserSession(user.store, user.store.players.register_player("key", "bob"))
    if is_remote:
        user.store.invitations.set_page_url("http://loa.test")
        user.store.lobby.add_connection(1, bob.player.id)
        lobby.create_challenge(bob, LOA, None, BLACK)
        league = lifecycle.create_tournament(
            user.store, TournamentConfig("League", PairingSystem.ROUND_ROBIN, GameConfig(LOA, TimeControl(0, 0, 3)))
        )
        for player in (bob.player, user.store.players.register_player("other key", "cy")):
            lifecycle.add_entrant(user.store, league, player)
        lifecycle.start_tournament(user.store, league)
        TournamentRunner(user.store, lambda notification: None).run_tick()
    play_moves(start_game(user, LOA, None), SHORTEST_GAME)
    return user


async def navigate_to_screen(app, screen):
    """Navigate `app` from the home screen to the screen whose class name is `screen`."""
    for step in SCREEN_PATHS[screen]:
        if step == "paste":
            app.app.post_message(events.Paste(f"{SHORTEST_GAME}\n{SHORTEST_GAME}"))
        else:
            await (app.select_item(step) if step[0].isupper() else app.press_keys(step))
    await app.run_until(lambda: type(app.screen).__name__ == screen)
