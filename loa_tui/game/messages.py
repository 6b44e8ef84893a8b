"""User-facing text about a game, shared by all front ends."""

from contextlib import suppress

from loa_tui.game.session import GameSession
from loa_tui.rules import BLACK, PASS, WHITE, Game, History, daily, levels
from loa_tui.rules.game import GamePlayer
from loa_tui.rules.history import Numbering
from loa_tui.rules.opening_names import find_opening_name, find_position_opening_name
from loa_tui.rules.variants import LOA
from loa_tui.storage import StoredGame, StoreError
from loa_tui.text import format_sentence, pluralize


def format_game_title(stored_game: StoredGame) -> str:
    """Return the heading for `stored_game`: its variant, players and status, separated by middle dots."""
    return " · ".join(list_stored_game_title_parts(stored_game))


def format_plain_game_title(stored_game: StoredGame) -> str:
    """Return the title of `stored_game` with commas between its parts, for use in a sentence or by a screen reader."""
    return ", ".join(list_stored_game_title_parts(stored_game))


def list_stored_game_title_parts(stored_game: StoredGame) -> list[str]:
    """Return the strings that form the title of `stored_game`.

    They are those of `list_game_title_parts`, with a label such as "casual" or "ranked" if one applies. For a
    tournament game, the tournament name replaces the variant name.
    """
    if tournament_ref := stored_game.tournament_ref:
        event_name = (
            f"{tournament_ref.event}, round {tournament_ref.round}" if tournament_ref.round else tournament_ref.event
        )
        return [event_name, *list_game_title_parts(stored_game.game)[1:], *(["void"] if stored_game.void else [])]
    if stored_game.void:
        return [*list_game_title_parts(stored_game.game), "void"]
    if stored_game.is_live and stored_game.game.casual:
        return [*list_game_title_parts(stored_game.game), "casual"]
    if not stored_game.game.daily:
        return list_game_title_parts(stored_game.game)
    is_ranked = stored_game.is_open_ranked_attempt or (stored_game.ranked and stored_game.game.outcome)
    return [*list_game_title_parts(stored_game.game), "ranked" if is_ranked else "practice"]


def list_game_title_parts(game: Game) -> list[str]:
    """Return the strings that form the title of `game`: its variant, players, rule option and time control.

    For a daily challenge, the only string is "Daily" followed by the date.
    """
    if game.daily:
        return [f"Daily {game.daily}"]
    parts = (
        [game.variant.title] if _has_unnamed_players(game) else [game.variant.title, format_participants_label(game)]
    )
    if game.history.start.get_options().get("mover_wins"):
        parts.append("mover wins")
    if game.time_control:
        parts.append(str(game.time_control))
    return parts


def _has_unnamed_players(game: Game) -> bool:
    """Return whether `game` has no player information, as when it was imported from a record without names."""
    return all(game_player == GamePlayer() for game_player in game.players)


def format_participants_label(game: Game) -> str:
    """Return the engine level's title if `game` is against the engine, and otherwise the names of both players."""
    if game.level:
        return levels.format_level_title(game.level)
    if _has_unnamed_players(game):
        return "unnamed players"
    if not any(game.names):
        return "two players"
    return f"{game.get_player_name(BLACK)} v {game.get_player_name(WHITE)}"


def format_move_count(history: History) -> str:
    """Return text that states the number of moves in `history`, not counting passes."""
    return pluralize(sum(move != PASS for move in history.moves), "move")


def format_game_status(game: Game, numbering: Numbering = Numbering.PAIRS) -> str:
    """Return the result of `game`, or its move number in the `numbering` scheme if the game is unfinished."""
    if not (outcome := game.outcome):
        return f"move {numbering.get_move_number(game.history, len(game.history.moves))}"
    if (side := game.human_side) is not None and game.score:
        return f"{outcome.get_result_for(side)}, {pluralize(game.score.points, 'point')}"
    return outcome.headline


def format_game_list_row(stored_game: StoredGame, numbering: Numbering = Numbering.PAIRS) -> str:
    """Return the row for `stored_game` in a plain-text list of games."""
    game = stored_game.game
    details = filter(None, (format_game_status(game, numbering), find_opening_name(game.history)))
    return f"{stored_game.id:>5}  {game.played_on}  {format_plain_game_title(stored_game):<42}  {'  '.join(details)}"


def format_last_moves(history: History) -> str:
    """Return sentences that describe the last move of `history`, and any pass directly before or after that move."""
    end_ply = len(history.moves)
    start_ply = max(end_ply - (2 if history.moves[-1:] == (PASS,) else 1), 0)
    if start_ply and history.moves[start_ply - 1] == PASS and history.moves[-1] != PASS:
        start_ply -= 1
    return " ".join(map(history.describe_ply, range(start_ply, end_ply)))


def format_result_headline(session: GameSession) -> str:
    """Return the result of `session` from the user's perspective, or "" if the game has no outcome."""
    if not (outcome := session.game.outcome):
        return ""
    if len(session.own_sides) == 1 and outcome.winner is not None:
        return "You win!" if outcome.winner in session.own_sides else "You lose"
    return outcome.headline


def format_score_breakdown(game: Game) -> str:
    """Return text that shows how the points for `game` were calculated, or "" if `game` has no score."""
    if not game.score:
        return ""
    return (
        f"{game.score.breakdown}. Assisted, so it sets no best score." if game.assisted else f"{game.score.breakdown}."
    )


def format_random_opening(game: Game) -> str:
    """Return a sentence that lists the randomly generated opening moves of `game`.

    Return "" if `game` has no random opening, or if a move has been played after it.
    """
    if not 0 < game.given_ply_count == len(game.history.moves):
        return ""
    moves = " ".join(position.format_move(move) for position, move in game.history.iter_plies())
    return f"A random opening, about even: {moves}."


def format_opening_name(history: History) -> str:
    """Return "Opening: NAME." for the most recent named opening position in `history`, or "" if there is none."""
    return f"Opening: {name}." if (name := find_opening_name(history)) else ""


def format_current_position_opening_name(history: History) -> str:
    """Return `format_opening_name(history)` if the current position of `history` is a named opening, or else ""."""
    return format_opening_name(history) if find_position_opening_name(history.position) else ""


def format_save_warning(session: GameSession) -> str:
    """Return a warning if `session` has a save error, or else ""."""
    if not session.save_error:
        return ""
    if session.has_pending_write and session.stored_game.is_live and session.user.backend.is_remote:
        return f"This game is not being saved for now, and no time counts. {format_sentence(session.save_error)}"
    qualifier = " for now" if session.has_pending_write else ""
    return f"This game is not being saved{qualifier}. {format_sentence(session.save_error)}"


def format_daily_strength() -> str:
    """Return a sentence that compares the opponent in the daily challenge with the numbered levels."""
    level = levels.find_level_nearest_to_rating(LOA, levels.get_level_ratings(LOA)[daily.LEVEL])
    return f"{levels.format_level_title(daily.LEVEL)} is as strong as {levels.format_level_name(level)}."


def _format_unranked_suffix(session: GameSession) -> str:
    """Return text that explains why the daily challenge in `session` does not count for the leaderboard.

    The text is appended to the shareable summary of the game. Return "" if the game counts.
    """
    user, day = session.user, session.game.daily
    if not (session.stored_game.ranked and day):
        return " (practice)"
    with suppress(StoreError):
        if user.store.results.has_duplicate_daily_attempt(user.player.id, day):
            return " (no rank: same moves as an earlier attempt)"
    return ""


def format_daily_share_text(session: GameSession) -> str:
    """Return a shareable summary of the finished daily challenge game in `session`, or "" for any other game.

    The summary contains the date, result and score, but no moves. It also lists the player's number of connected piece
    groups at up to eight evenly spaced plies.
    """
    game = session.game
    if not (game.daily and game.outcome and game.score):
        return ""
    positions = game.history.positions
    sampled_plies = sorted({step * (len(positions) - 1) // 7 for step in range(8)})
    group_counts = ">".join(str(len(positions[ply].list_groups(BLACK))) for ply in sampled_plies)
    verb = {BLACK: "Won in", None: "Drew in", WHITE: "Lost in"}[game.outcome.winner]
    move_count = pluralize(game.history.count_moves_by(BLACK), "move")
    return (
        f"Lines of Action Daily {game.daily}{_format_unranked_suffix(session)}\n"
        f"{'Resigned after' if game.declared_outcome else verb} {move_count}\n"
        f"Score {game.score.points}\nMy groups: {group_counts}"
    )
