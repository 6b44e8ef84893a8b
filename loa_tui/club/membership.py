"""Club queries for members: the member list, standings, active games and unseen results."""

from contextlib import suppress
from datetime import UTC, datetime

from loa_tui.rules import VARIANTS, LoaError, Variant
from loa_tui.session.user_session import UserSession
from loa_tui.storage import CorruptGameError, StoredGame
from loa_tui.storage.club_models import LiveGame, StandingsRow
from loa_tui.storage.member_models import Member
from loa_tui.storage.models import Player
from loa_tui.text import join_words, pluralize, quote_input

_MAX_LISTED_GAMES = 30
_MAX_LISTED_NAMES = 3


def list_members(user: UserSession) -> list[Member]:
    """Return all members, sorted by name."""
    return user.store.members.list_all()


def get_player_by_name(user: UserSession, name: str) -> Player:
    """Return the member named `name`, or, if there is no such member, the online guest named `name`.

    Raise `LoaError` if no member matches and the number of matching online guests is not exactly one.
    """
    if player := user.store.players.find_by_name(name):
        return player
    guests = [
        online_player
        for online_player in user.store.lobby.list_connected_players()
        if online_player.name.lower().startswith(f"{name.lower()} (")
    ]
    if len(guests) != 1:
        raise LoaError(f"no member is called {quote_input(name)}")
    return guests[0]


def get_standings(user: UserSession, variant: Variant, month: str | None = None) -> list[StandingsRow]:
    """Return the standings of `variant`, best first, for `month` or for all time if `month` is None."""
    return user.store.standings.list_standings_for_variant(variant.key, month)


def list_standings_of_all_variants(user: UserSession, month: str | None = None) -> list[StandingsRow]:
    """Return the concatenated standings of all variants, for `month` or for all time if `month` is None."""
    return user.store.standings.list_all(month)


def list_member_rankings(user: UserSession, member_id: int) -> list[StandingsRow]:
    """Return the rank and rating of `member_id` in each variant."""
    return user.store.standings.list_for_player(member_id)


def list_recent_live_games_of_member(
    user: UserSession, member_id: int, max_count: int = _MAX_LISTED_GAMES
) -> list[StoredGame]:
    """Return the `max_count` most recent live games of `member_id`. Engine games are private, and are excluded."""
    return user.store.games.list_live_games(member_id, max_count)


def format_head_to_head_results(user: UserSession, member_id: int) -> str:
    """Return the win, draw and loss counts of `user` against `member_id` as text."""
    wins, draws, losses = user.store.standings.get_head_to_head_counts(user.player.id, member_id)
    return f"{wins} won, {draws} drawn, {losses} lost" if wins + draws + losses else "no games yet"


def format_rating(row: StandingsRow) -> str:
    """Return the rating in `row` as text, with a question mark if it is provisional."""
    return f"{row.rating}{'?' if row.provisional else ''}"


def format_standings(standings: list[StandingsRow]) -> list[str]:
    """Return `standings` as lines of text, with a heading for each variant."""
    lines: list[str] = []
    for variant in VARIANTS.values():
        if rows := [row for row in standings if row.game == variant.key]:
            lines.append(variant.title)
            lines += [
                f"{row.rank:>4}  {row.name:<16}  {format_rating(row):<5}  "
                f"{row.points:g} of {pluralize(row.games, 'game')}"
                for row in rows
            ]
    return lines or ["No rated games have been played."]


def format_last_seen_date(member: Member) -> str:
    """Return the UTC date on which `member` was last online.

    Return "here now" instead if `member` is connected, or "not yet" if `member` has no recorded connection.
    """
    if member.is_connected:
        return "here now"
    return f"{datetime.fromtimestamp(member.last_seen, UTC):%Y-%m-%d}" if member.last_seen else "not yet"


def list_active_games(user: UserSession) -> list[LiveGame]:
    """Return the unfinished live games of `user`, oldest first."""
    return user.store.lobby.list_active_games(user.player.id)


def list_games_awaiting_move(user: UserSession) -> list[LiveGame]:
    """Return the unfinished live games in which `user` is to move."""
    return [live_game for live_game in list_active_games(user) if live_game.mover_id == user.player.id]


def format_your_turn_notice(user: UserSession, live_games: list[LiveGame]) -> str:
    """Return a sentence that tells `user` that it is their turn in `live_games`, or "" if `live_games` is empty.

    The sentence names the opponents, or gives only the number of games if there are more than `_MAX_LISTED_NAMES`.
    """
    if len(live_games) > _MAX_LISTED_NAMES:
        return f"Your move in {len(live_games)} games."
    names = dict.fromkeys(live_game.get_opponent_name(user.player.id) for live_game in live_games)
    return f"Your move against {join_words(names)}." if names else ""


def list_unseen_results(user: UserSession) -> list[StoredGame]:
    """Return the ended games whose result has not been shown to `user`. Corrupt games are skipped."""
    games = []
    for game_id in user.store.messages.list_unseen_result_game_ids(user.player.id)[:_MAX_LISTED_GAMES]:
        with suppress(CorruptGameError):
            games.append(user.store.games.find_by_id(game_id))
    return [stored_game for stored_game in games if stored_game and stored_game.is_over]


def mark_result_seen(user: UserSession, stored_game: StoredGame) -> None:
    """Record that the result of `stored_game` has been shown to `user`."""
    user.store.messages.mark_result_seen(user.player.id, stored_game.id)


def format_game_result(user: UserSession, stored_game: StoredGame) -> str:
    """Return the result of `stored_game` from the perspective of `user`, such as "won against bob"."""
    game = stored_game.game
    [own_player, opponent] = sorted(game.players, key=lambda game_player: game_player.player != user.player.id)
    if stored_game.void:
        return f"had a game against {opponent.name} {'called off' if stored_game.tournament_ref else 'voided'}"
    winner = game.outcome.winner if game.outcome else None
    verb = "drew" if winner is None else "won" if game.players[winner] is own_player else "lost"
    return f"{verb} against {opponent.name}"
