"""View models and commands for a user's saved games: paginated lists, deletion, and the home screen's rows."""

from contextlib import suppress
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from loa_tui.club import membership
from loa_tui.game import daily_attempts, messages, saved_games
from loa_tui.presenters import experience, navigation
from loa_tui.presenters.game import GameController
from loa_tui.profile import statistics
from loa_tui.rules import History, LoaError, Position, daily
from loa_tui.rules.history import Numbering
from loa_tui.rules.opening_names import find_opening_name
from loa_tui.rules.variants import LOA
from loa_tui.session.backend import ChangeNotification, Topic
from loa_tui.session.user_session import UserSession
from loa_tui.storage import CorruptGameError, StoredGame, StoreError
from loa_tui.text import format_sentence, join_words, pluralize, quote_input
lazy from loa_tui.presenters import lobby, tournament

_MAX_ID_DIGIT_COUNT = 18  # Longer numbers can overflow an SQLite integer.


class GameEntry(NamedTuple):
    """One row in the list of saved games.

    For a corrupt game, `position` is None and `description` is the error message.
    """

    id: int
    title: str
    players: str
    status: str
    summary: str
    """The date, status and opening, separated by commas."""
    description: str
    line: str
    """The whole row as one line of plain text."""
    position: Position | None
    delete_prompt: str
    deletion_denial_reason: str | None = None

    def check_game_deletable(self) -> None:
        """Raise `LoaError` with the message `deletion_denial_reason` if deleting this game is not allowed."""
        if self.deletion_denial_reason:
            raise LoaError(self.deletion_denial_reason)


def build_game_entry(user: UserSession, stored_game: StoredGame) -> GameEntry:
    game, title = stored_game.game, messages.format_game_title(stored_game)
    status, opening_text = (
        messages.format_game_status(game, Numbering.SINGLE),
        messages.format_opening_name(game.history),
    )
    return GameEntry(
        stored_game.id,
        title,
        messages.format_participants_label(game),
        status,
        ", ".join(filter(None, (game.played_on, status, find_opening_name(game.history)))),
        f"Game {stored_game.id}, {game.played_on}.\n{game.outcome or 'Not finished.'} {opening_text}".rstrip(),
        messages.format_game_list_row(stored_game, user.settings.numbering),
        game.history.position,
        f"Delete game {stored_game.id}, {title}, for good?",
        stored_game.deletion_denial_reason,
    )


def _load_game_entry(user: UserSession, game_id: int) -> GameEntry:
    try:
        return build_game_entry(user, saved_games.get_game(user, game_id))
    except CorruptGameError as error:
        text, prompt = format_sentence(error), f"Delete game {game_id}, which is damaged, for good?"
        return GameEntry(game_id, f"Game {game_id}", "", "damaged", text, text, str(error), None, prompt)


class GameListView(NamedTuple):
    entries: list[GameEntry]
    has_newer: bool
    has_older: bool


class GameList:
    """A paginated list of a user's saved games, newest first, with `page_size` games per page.

    Entries are cached, so `build_view` loads only new and changed games. If `only_resumable` is true, the list has only
    unfinished games, and excludes live games between two users.
    """

    def __init__(self, page_size: int, only_resumable: bool = False) -> None:
        self._page_size, self._only_resumable = page_size, only_resumable
        self._offset, self._limit = 0, page_size
        self._entries: dict[tuple[int, int, date], GameEntry] = {}
        """The last view's entries by game ID, revision and current date, on which a daily challenge's title depends."""

    def shift_page_offset(self, step: int) -> None:
        """Advance the list by `step` pages toward older games, or toward newer games if `step` is negative."""
        self._offset = max(self._offset + step * self._page_size, 0)

    def load_more_games(self) -> None:
        """Increase the number of listed games by one page, so that the next view includes older games."""
        self._limit += self._page_size

    def build_view(self, user: UserSession) -> GameListView:
        today, games = daily.get_today(), user.store.games
        revisions = games.list_game_ids_with_revisions(
            user.player.id, self._limit + 1, self._offset, self._only_resumable
        )
        unsaved_ids = {stored_game.id for stored_game in user.list_unsaved_games()}
        entries = {}
        for game_id, revision in revisions[: self._limit]:
            cached_entry = None if game_id in unsaved_ids else self._entries.get((game_id, revision, today))
            entries[game_id, revision, today] = cached_entry or _load_game_entry(user, game_id)
        self._entries = entries
        return GameListView(list(entries.values()), self._offset > 0, len(revisions) > self._limit)


def parse_game_id(text: str) -> int:
    """Return the game ID in the user input `text`. Raise `LoaError` if `text` is not a number, or is too long."""
    if not (text.isdecimal() and len(text) <= _MAX_ID_DIGIT_COUNT):
        raise LoaError(f"{quote_input(text)} is not a game's number")
    return int(text)


def check_game_deletable(user: UserSession, game_id: int) -> None:
    """Raise `LoaError` with the reason if `user` may not delete the game `game_id`."""
    _load_game_entry(user, game_id).check_game_deletable()


def delete_game(user: UserSession, game_id: int) -> str:
    """Permanently delete the game `game_id`, and return a confirmation message.

    Raise `LoaError` if `user` may not delete that game.
    """
    saved_games.delete_game(user, game_id)
    user.backend.publish_change(ChangeNotification(Topic.GAME, game_id))  # Another tab may be displaying it.
    return f"Game {game_id} is deleted."


def describe_opening(history: History) -> str:
    """Return a sentence that names the opening of `history`, or says that the opening has no name."""
    return messages.format_opening_name(history) or "The opening has no name."


def list_unfinished_daily_dates(user: UserSession, skipped_game_id: int | None) -> list[date]:
    """Return the dates of the unfinished daily challenge games of `user` that count for a leaderboard.

    The game `skipped_game_id` is excluded. Return an empty list if the database can't be read.
    """
    with suppress(StoreError):
        attempts = daily_attempts.list_unfinished_ranked_attempts(user)
        return [attempt.game.daily for attempt in attempts if attempt.game.daily and attempt.id != skipped_game_id]
    return []


class HomeRow(NamedTuple):
    """A row of the home screen. Selecting the row opens the stored game `game_id`, unless `game_id` is None."""

    label: str
    value: str
    description: str
    position: Position | None = None
    game_id: int | None = None


def list_unseen_result_rows(user: UserSession) -> list[HomeRow]:
    """Return a home screen row for each finished game against another user whose result `user` has not seen.

    The `value` of each row states the result, such as "won against bob".
    """
    return [
        HomeRow(
            "Finished",
            membership.format_game_result(user, stored_game),
            str(stored_game.game.outcome or ""),
            stored_game.game.history.position,
            stored_game.id,
        )
        for stored_game in membership.list_unseen_results(user)
    ]


def format_and_mark_unseen_results(user: UserSession) -> list[str]:
    """Return a sentence for each live game whose result `user` has not seen, and mark those results as seen."""
    sentences = []
    for stored_game in membership.list_unseen_results(user):
        result_text = membership.format_game_result(user, stored_game)
        sentences.append(f"While you were gone, you {result_text} in game {stored_game.id}.")
        membership.mark_result_seen(user, stored_game)
    return sentences


class ContinueView(NamedTuple):
    """View model of the home screen's "Continue" row, which shows one of the user's `game_count` unfinished games."""

    row: HomeRow
    entry: GameEntry
    is_live: bool
    game_count: int


class GreetingKind(Enum):
    SAVE_ERROR = auto()
    CLUB_NEWS = auto()
    GUEST = auto()
    NEW_PLAYER = auto()
    PLAYER = auto()


class HomeView(NamedTuple):
    greeting: str
    greeting_kind: GreetingKind
    daily_row: HomeRow
    daily_result_id: int | None = None
    """The ID of today's ranked attempt, if that is finished."""
    previous_daily_rows: tuple[HomeRow, ...] = ()
    continued_game: ContinueView | None = None
    live_game_rows: tuple[HomeRow, ...] = ()
    """At most one row for a game that awaits the user's move, and one for an unseen result."""
    club_status: str | None = None
    asks_experience: bool = False
    """Whether to offer the question about the user's experience."""


class HomePresenter:
    """Presenter that builds the view model of the home screen's menu.

    It records which saved game each menu row opens, and keeps that game across reloads when possible. A background
    reload therefore does not change the effect of selecting a row.
    """

    def __init__(self, user: UserSession) -> None:
        self._user = user
        self._game_id_by_label: dict[str, int] = {}
        self._unfinished_games: list[int | StoredGame] = []
        """The IDs of the stored unfinished games, newest first, preceded by any games that have no ID yet."""
        self._continued_game: int | StoredGame | None = None
        self._search_step = 1
        """The direction in which to skip corrupt games."""

    def reset_selection(self) -> None:
        """Reset each row of the home screen to its default game, such as the newest unfinished game for "Continue"."""
        self._game_id_by_label, self._continued_game, self._search_step = {}, None, 1

    def move_unfinished_game_selection(self, step: int) -> None:
        """Select the unfinished game that is `step` entries after the selected game, wrapping around at the list's
        ends.

        A positive `step` moves toward older games.
        """
        if self._continued_game is not None and (games := self._unfinished_games):
            self._search_step = -1 if step < 0 else 1
            self._continued_game = games[(games.index(self._continued_game) + step) % len(games)]

    def open_selected_unfinished_game(self) -> GameController:
        """Open the selected unfinished game. Raise `LoaError` if it no longer exists."""
        if isinstance(self._continued_game, int):
            return navigation.open_game(self._user, self._continued_game)
        for session in saved_games.list_unsaved_sessions(self._user):
            if session.stored_game == self._continued_game:
                return GameController(session)
        return navigation.resume_game(self._user)  # It has been stored since the view was built.

    def load_view(self) -> HomeView:
        """Reload and return the view. If the database can't be read, the view has no games, and reports the error."""
        user = self._user
        try:
            view = self._load_home_view()
            error = user.save_error
        except LoaError as load_error:
            daily_row = _build_daily_row("")
            view, error = HomeView("", GreetingKind.SAVE_ERROR, daily_row), user.save_error or str(load_error)
        if not error:
            return view
        greeting = f"Games are not being saved. {format_sentence(error)}"
        return view._replace(greeting=greeting, greeting_kind=GreetingKind.SAVE_ERROR)

    def _load_home_view(self) -> HomeView:
        user, continued_game = self._user, self._load_selected_unfinished_game()
        live_game_rows, news = self._load_live_game_rows_and_greeting() if user.backend.is_remote else ((), None)
        if news:
            greeting, kind = news, GreetingKind.CLUB_NEWS
        elif user.player.is_guest:
            advice = "Connect with an SSH key to keep your games and be ranked."
            greeting, kind = f"You are {user.player.name}. {advice}", GreetingKind.GUEST
        else:
            greeting = f"Playing as {user.player.name}."
            kind = GreetingKind.NEW_PLAYER if not continued_game and user.is_new_player else GreetingKind.PLAYER
        return HomeView(
            greeting,
            kind,
            *_load_today_daily_attempt_row(user),
            _load_yesterday_daily_attempt_rows(user),
            continued_game,
            live_game_rows,
            _format_club_status(user) if user.backend.is_remote else None,
            experience.should_ask_experience(user),
        )

    def _load_selected_unfinished_game(self) -> ContinueView | None:
        user = self._user
        unsaved_games = user.list_unsaved_games()[::-1]
        unsaved_ids = {stored_game.id for stored_game in unsaved_games}
        stored_ids = user.store.games.list_unfinished_game_ids(user.player.id)
        candidates = [stored_game.id or stored_game for stored_game in unsaved_games if not stored_game.is_over]
        candidates += [game_id for game_id in stored_ids if game_id not in unsaved_ids]
        self._unfinished_games = candidates
        index = candidates.index(self._continued_game) if self._continued_game in candidates else 0
        while candidates:
            index %= len(candidates)
            self._continued_game = candidate = candidates[index]
            try:
                stored_game = saved_games.get_game(user, candidate) if isinstance(candidate, int) else candidate
            except CorruptGameError:
                del candidates[index]  # The list of saved games reports it.
                index += min(self._search_step, 0)
            else:
                return _build_continue_row_view(user, stored_game, index, len(candidates))
        self._continued_game = None
        return None

    def _load_live_game_rows_and_greeting(self) -> tuple[tuple[HomeRow, ...], str | None]:
        """Return the home screen's live game rows, and a greeting message.

        There is at most one row for a game that awaits the user's move, and one for a result that the user has not
        seen. The greeting announces such games and the user's tournaments, and is None if there is nothing to announce.
        """
        user = self._user
        awaiting_games, result_rows = membership.list_games_awaiting_move(user), list_unseen_result_rows(user)
        turn_rows = [
            HomeRow(
                "Your move",
                f"against {live_game.get_opponent_name(user.player.id)}",
                "The club has all of your games.",
                game_id=live_game.id,
            )
            for live_game in awaiting_games
            if live_game.id != self._continued_game
        ]
        rows = tuple(
            min(candidates, key=lambda row: row.game_id != self._game_id_by_label.get(row.label))
            for candidates in (turn_rows, result_rows)
            if candidates
        )
        self._game_id_by_label = {row.label: row.game_id for row in rows if row.game_id}
        tournament_names = [summary.name for summary in tournament.list_joined_tournament_summaries(user)]
        sentences = (
            membership.format_your_turn_notice(user, awaiting_games),
            f"While you were gone, you {join_words(row.value for row in result_rows)}." if result_rows else None,
            f"You are in {join_words(tournament_names)}, under Club." if tournament_names else None,
        )
        return rows, " ".join(filter(None, sentences)) or None


def _build_continue_row_view(user: UserSession, stored_game: StoredGame, index: int, game_count: int) -> ContinueView:
    game, entry = stored_game.game, build_game_entry(user, stored_game)
    count_text = f" {index + 1} of {game_count} unfinished games." if game_count > 1 else ""
    row = HomeRow(
        "Continue",
        f"{'The Daily' if game.daily else game.variant.title}, {entry.status}",
        f"{entry.title}, {entry.status}.{count_text}",
        entry.position,
        stored_game.id or None,
    )
    return ContinueView(row, entry, stored_game.is_live, game_count)


def _build_daily_row(value: str) -> HomeRow:
    description = f"One game a day for everyone. {messages.format_daily_strength()} Only the first attempt is ranked."
    return HomeRow("The Daily", value, description, LOA.create_position())


def _load_today_daily_attempt_row(user: UserSession) -> tuple[HomeRow, int | None]:
    """Return a tuple of the home screen's menu row for today's daily challenge and an optional game ID.

    The ID is that of the attempt by `user` that counts for today's leaderboard, if that attempt is finished. Otherwise
    the ID is None.
    """
    row = _build_daily_row("practice, as a guest")
    if user.player.is_guest:
        return row, None
    try:
        attempt = daily_attempts.find_ranked_attempt(user, daily.get_today())
        status = messages.format_game_status(attempt.game) if attempt else "not played yet"
    except CorruptGameError:
        attempt, status = None, "damaged: see Saved games"
    streak = statistics.get_daily_streak(user)
    row = row._replace(value=f"{status} · streak {streak}" if streak else status)
    if attempt and attempt.game.outcome:
        return row._replace(description="Today's ranked attempt is over."), attempt.id
    # The row may be chosen after midnight UTC, and must then still open this attempt.
    return row._replace(game_id=attempt.id if attempt else None), None


def _load_yesterday_daily_attempt_rows(user: UserSession) -> tuple[HomeRow, ...]:
    """Return a list with one home screen row for the game of `user` that counts for yesterday's daily leaderboard.

    Return an empty list if that game is finished or does not exist.
    """
    return tuple(
        HomeRow(
            "The Daily",
            f"yesterday's, {messages.format_game_status(attempt.game)}",
            f"Your attempt at the Daily for {attempt.game.daily} ranks if you finish it by midnight UTC.",
            attempt.game.history.position,
            attempt.id,
        )
        for attempt in daily_attempts.list_unfinished_ranked_attempts(user)
        if attempt.game.daily != daily.get_today()
    )


def _format_club_status(user: UserSession) -> str:
    status, tournament_count = lobby.format_lobby_status(user), tournament.count_open_tournaments(user)
    return f"{status}, {pluralize(tournament_count, 'tournament')}" if tournament_count else status
