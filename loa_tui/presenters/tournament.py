"""View models and commands of tournaments: list rows, one tournament's view, and the creation form."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import StrEnum
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple, cast, override

from loa_tui.rules import VARIANTS, LoaError, Position, Variant
from loa_tui.rules.game import GameConfig
from loa_tui.rules.tournament import EntrantStatus, Pairing, PairingSystem, Tournament
from loa_tui.rules.variants import LOA
from loa_tui.session.user_session import UserSession
from loa_tui.storage import Store
from loa_tui.text import format_sentence, pluralize
from loa_tui.tournament import formatting, player_api, scoring
from loa_tui.tournament.formatting import StartTime, StatusMessage
from loa_tui.tournament.lifecycle import NO_GUESTS_MESSAGE
from loa_tui.tournament.scoring import RankedPlayer, TieBreak
from loa_tui.tournament.state import load_tournament_state
lazy from loa_tui.club.lobby import parse_challenge_args
lazy from loa_tui.game import saved_games
lazy from loa_tui.presenters.browser_session import BrowserSession
lazy from loa_tui.presenters.lobby import CORRESPONDENCE_TIME_CONTROLS, TIME_CONTROLS, format_time_control

NO_PLAYERS_TEXT = "Nobody has joined yet."
NO_GAMES_TEXT = "Nobody has been paired yet."
_ENTRY_TEXTS = {EntrantStatus.IN: "You have joined.", EntrantStatus.PAUSED: "You are paused."}
_SUMMARY_CACHE_SIZE = 256


class TournamentSummary(NamedTuple):
    """View model of one tournament in a list of tournaments."""

    id: int
    name: str
    config_text: str
    """The system, variant, clock and stakes, such as "Swiss, Reversi, 5+3, rated"."""
    status_text: str
    """The progress, such as "running, round 2 of 5"."""
    start_time: StartTime | None
    is_over: bool
    variant: Variant
    entry_text: str | None = None
    """A sentence on the user's entry, or None if the user has none or the tournament is over."""

    @property
    def description(self) -> str:
        """The text of `config_text`, `status_text` and `entry_text`, formatted as sentences."""
        return " ".join(filter(None, (f"{self.config_text}.", format_sentence(self.status_text), self.entry_text)))


@lru_cache(_SUMMARY_CACHE_SIZE)
def _build_tournament_summary(store: Store, tournament: Tournament) -> TournamentSummary:
    """Return the `TournamentSummary` of `tournament`.

    The result is cached for each revision of the tournament, because every client in the lobby lists the same
    tournaments.
    """
    config = tournament.plan
    return TournamentSummary(
        tournament.id,
        config.name,
        formatting.format_tournament_config(config),
        formatting.format_tournament_progress(load_tournament_state(store, tournament.id)),
        formatting.find_start_time(tournament),
        tournament.stage.is_over,
        config.game_config.variant,
    )


def list_open_tournament_summaries(user: UserSession) -> list[TournamentSummary]:
    """Return the tournaments that are waiting or running, oldest first."""
    summaries = _build_tournament_summaries(user, player_api.list_open_tournaments(user))
    joined_summaries = {summary.id: summary for summary in list_joined_tournament_summaries(user)} if summaries else {}
    return [joined_summaries.get(summary.id, summary) for summary in summaries]


def list_joined_tournament_summaries(user: UserSession) -> list[TournamentSummary]:
    """Return the open tournaments in which `user` is an active or paused entrant."""
    return [
        _build_tournament_summary(user.store, tournament)._replace(entry_text=_ENTRY_TEXTS[status])
        for tournament, status in user.store.tournaments.get_entrant_status_by_open_tournament(user.player.id).items()
    ]


def list_ended_tournament_summaries(
    user: UserSession, max_count: int = player_api.MAX_LISTED_FINISHED
) -> list[TournamentSummary]:
    """Return up to `max_count` finished or cancelled tournaments, newest first."""
    return _build_tournament_summaries(user, user.store.tournaments.list_ended_tournaments(max_count))


def _build_tournament_summaries(user: UserSession, tournaments: Iterable[Tournament]) -> list[TournamentSummary]:
    return [_build_tournament_summary(user.store, tournament) for tournament in tournaments]


def count_open_tournaments(user: UserSession) -> int:
    """Return the number of tournaments that are waiting or running."""
    return len(player_api.list_open_tournaments(user))


def list_member_tournament_results(user: UserSession, member_id: int) -> list[tuple[TournamentSummary, str]]:
    """Return the latest finished tournaments of `member_id`, each with the member's rank, such as "2nd of 8"."""
    return [
        (_build_tournament_summary(user.store, tournament), rank_text)
        for tournament, rank_text in player_api.list_member_tournament_ranks(user, member_id)
    ]


# One tournament


class TournamentAction(StrEnum):
    """A command on one tournament. Each value is the command's name in plain mode and in a web request."""

    JOIN = "join"
    LEAVE = "leave"
    START = "start"
    CANCEL = "cancel"


class ActionView(NamedTuple):
    """The `label` of an available tournament action, and the `confirmation` question to ask before performing it, if
    any.
    """

    label: str
    confirmation: str | None = None


class PairingView(NamedTuple):
    """View model of one tournament pairing, which is a game, a bye or a forfeit.

    `game_id` is None if no game was created for the pairing.
    """

    players: str
    result: str
    game_id: int | None

    @override
    def __str__(self) -> str:
        return formatting.format_pairing_line(*self)


class RoundView(NamedTuple):
    title: str
    pairings: tuple[PairingView, ...]


class OpenGame(NamedTuple):
    """View model of an unfinished game, built for one of that game's players."""

    game_id: int
    opponent_name: str


class StandingView(NamedTuple):
    """View model of one entrant in the tournament standings.

    `name` includes the entrant's status if the entrant is paused or has withdrawn.
    """

    player_id: int
    rank: int
    name: str
    is_own: bool
    rating: int
    points: float
    tie_break: float
    open_games: tuple[OpenGame, ...]
    preview_game_id: int | None
    """The entrant's first unfinished game, or else their latest."""

    @property
    def label(self) -> str:
        return f"{self.name} (you)" if self.is_own else self.name

    @property
    def points_text(self) -> str:
        return formatting.format_points(self.points)

    @property
    def tie_break_text(self) -> str:
        return formatting.format_points(self.tie_break)


class TournamentView(NamedTuple):
    """View model of one tournament, built for one user."""

    summary: TournamentSummary
    status: StatusMessage
    player_status: str | None
    """The user's standing in the tournament, and the reason if they can't join."""
    url: str | None
    actions: Mapping[TournamentAction, ActionView]
    """The actions that are available now."""
    own_games: tuple[OpenGame, ...]
    has_pairings: bool
    standings_title: str
    standings: tuple[StandingView, ...]
    """The leading rows, and the user's own."""
    tie_break_name: str
    tie_break_heading: str
    """`tie_break_name`, abbreviated to fit a column."""
    ongoing_pairings: tuple[PairingView, ...]
    is_truncated: bool
    """Whether the row limit omits some standings or pairings."""

    @property
    def status_text(self) -> str:
        """The tournament's status message, including any countdown, followed by the user's status."""
        return f"{self.status} {self.player_status or ''}".rstrip()


class CrosstableView(NamedTuple):
    """A tournament crosstable: its `rows`, starting with the header row, and the sentences of its `legend`."""

    rows: list[list[str]]
    legend: list[str]


class TournamentController:
    """Controller that performs a user's actions on one tournament and builds that tournament's view models.

    The view models use the state that was loaded by the last action or the last call to `refresh_state`.
    """

    def __init__(self, user: UserSession, tournament_id: int) -> None:
        """Load the tournament `tournament_id`. Raise `LoaError` if it does not exist."""
        self._user, self.tournament_id = user, tournament_id
        self._state = player_api.load_tournament_state(user, tournament_id)
        self._was_paused = player_api.get_tournament_timing(user, self._state).is_paused

    @property
    def user(self) -> UserSession:
        return self._user

    @property
    def summary(self) -> TournamentSummary:
        return _build_tournament_summary(self.user.store, self._state.tournament)

    @property
    def _is_guest(self) -> bool:
        return self.user.player.is_guest

    def refresh_state(self) -> bool:
        """Reload the tournament from the database, and return whether its data or its paused state has changed."""
        previous = self._state.tournament, self._was_paused
        self._state = player_api.load_tournament_state(self.user, self.tournament_id)
        self._was_paused = player_api.get_tournament_timing(self.user, self._state).is_paused
        return previous != (self._state.tournament, self._was_paused)

    def perform_action(self, action: TournamentAction) -> str | None:
        """Perform `action`. Return a confirmation message for `JOIN` or `LEAVE`, and None for the other actions.

        Raise `LoaError` if `action` is not allowed.
        """
        user, name = self.user, self._state.config.name
        report = None
        match action:
            case TournamentAction.JOIN:
                player_api.join_tournament(user, self.tournament_id)
                report = f"You have joined {name}."
            case TournamentAction.LEAVE:
                forfeit_count = player_api.withdraw_from_tournament(user, self.tournament_id)
                report = f"You have left {name}."
                report += f" That has forfeited {pluralize(forfeit_count, 'game')}." if forfeit_count else ""
            case TournamentAction.START:
                player_api.start_tournament(user, self.tournament_id)
            case TournamentAction.CANCEL:
                player_api.cancel_tournament(user, self.tournament_id)
        self.refresh_state()
        return report

    def build_view(self, row_limit: int | None = None) -> TournamentView:
        """Return the tournament's view model.

        Unless `row_limit` is None, include at most `row_limit` ongoing pairings, and only the top `row_limit` standings
        rows and the user's own row.
        """
        state, player_id = self._state, self.user.player.id
        rows, own_row = state.standings[:row_limit], state.rows_by_player_id.get(player_id)
        if own_row and all(row is not own_row for row in rows):
            rows.append(own_row)
        tie_break = scoring.get_reported_tie_break(state.config)
        return TournamentView(
            summary=self.summary,
            status=self.build_status(),
            player_status=self.describe_player_status(),
            url=player_api.get_tournament_url(self.user, self.tournament_id) or None,
            actions=self._build_available_actions(),
            own_games=self._list_unfinished_games(own_row) if own_row else (),
            has_pairings=bool(state.pairings),
            standings_title="Standings" if state.pairings else "Players",
            standings=tuple(self._build_standings_row_view(row, tie_break) for row in rows),
            tie_break_name=formatting.TIE_BREAK_NAMES[tie_break],
            tie_break_heading=formatting.format_tie_break_heading(tie_break),
            ongoing_pairings=tuple(map(self._build_pairing_view, state.ongoing_pairings[:row_limit])),
            is_truncated=row_limit is not None and max(len(state.standings), len(state.pairings)) > row_limit,
        )

    def build_status(self) -> StatusMessage:
        """Return the tournament's status message, as in `TournamentView.status`, without building the whole view."""
        return formatting.build_status_message(self._state, player_api.get_tournament_timing(self.user, self._state))

    def describe_player_status(self) -> str | None:
        """Return text with the user's standing and any reason that they can't join, or None if there is neither."""
        standing = formatting.format_player_status(self._state, self.user.player.id)
        reason = self._find_join_rejection_reason()
        return " ".join(filter(None, (standing, reason and format_sentence(reason)))) or None

    def list_rounds(
        self, max_count: int | None = None, player_id: int | None = None, include_ongoing: bool = True
    ) -> list[RoundView]:
        """Return the latest `max_count` pairings, or all if `max_count` is None, grouped by round in ascending order.

        If `player_id` is given, include only that player's pairings. If `include_ongoing` is false, omit pairings
        without a result while the tournament is unfinished.
        """
        state = self._state
        include_ongoing = include_ongoing or state.tournament.stage.is_over
        pairings = [
            pairing
            for pairing in state.pairings
            if (include_ongoing or pairing.result) and (not player_id or player_id in (pairing.black, pairing.white))
        ]
        return [
            RoundView(title, tuple(map(self._build_pairing_view, round_pairings)))
            for title, round_pairings in groupby(
                pairings[-max_count:] if max_count else pairings, partial(formatting.format_round_title, state)
            )
        ]

    def format_game_list_title(self, player_id: int | None) -> str:
        """Return the title that heads the games of the player `player_id`, or of all games if `player_id` is None."""
        return f"{self._state.get_player_name(player_id)}'s games" if player_id else "every game"

    def build_crosstable(self) -> CrosstableView:
        return CrosstableView(
            formatting.build_crosstable(self._state), formatting.format_crosstable_legend(self._state)
        )

    def describe_scoring_rules(self) -> list[str]:
        """Return a sentence that explains how points are scored, and a sentence that explains each tie-break."""
        return formatting.format_scoring_rules(self._state.config)

    def load_preview_position(self, game_id: int | None) -> Position:
        """Return the current position of the game `game_id`.

        Return the variant's start position if `game_id` is None, or if the game can't be loaded.
        """
        if game_id:
            with suppress(LoaError):
                return saved_games.get_game(self.user, game_id).game.history.position
        return self.summary.variant.create_position()

    def _find_join_rejection_reason(self) -> str | None:
        """Return the message that explains why the user cannot join the tournament.

        Return None if the user can join, if the user is already an active entrant, or if the tournament is over.
        """
        state, player_id = self._state, self.user.player.id
        if state.tournament.stage.is_over or state.find_entrant_status(player_id) is EntrantStatus.IN:
            return None
        return state.get_join_denial_reason(player_id) or (NO_GUESTS_MESSAGE if self._is_guest else None)

    def _build_available_actions(self) -> dict[TournamentAction, ActionView]:
        user, state, actions = self.user, self._state, {}
        if player_api.can_join_tournament(user, state) and not self._is_guest:
            actions[TournamentAction.JOIN] = ActionView(
                "Play on" if state.find_entrant_status(user.player.id) else "Join"
            )
        if player_api.can_manage_tournament(user, state):
            actions[TournamentAction.START] = ActionView("Start it now")
            actions[TournamentAction.CANCEL] = ActionView("Cancel it", "Cancel this tournament?")
        if player_api.can_withdraw_from_tournament(user, state):
            actions[TournamentAction.LEAVE] = ActionView("Leave", self._format_leave_confirmation())
        return actions

    def _format_leave_confirmation(self) -> str:
        """Return a prompt that asks the user to confirm leaving the tournament, and states the consequences.

        The prompt remains accurate if a new round starts or a move is played before the user answers.
        """
        state, sentences = self._state, ["Leave this tournament?"]
        if state.list_ongoing_pairings(self.user.player.id):
            sentences.append("You forfeit a game in which a side has yet to move. One that is under way goes on.")
        elif not state.is_last_round_paired:
            sentences.append("If you are paired before you answer, you forfeit that game.")
        if state.is_last_round_paired:
            sentences.append("You can't join again.")
        elif state.config.system is PairingSystem.ROUND_ROBIN and state.pairings:
            sentences.append("You forfeit each round that you miss.")
        return " ".join(sentences)

    def _build_standings_row_view(self, row: RankedPlayer, tie_break: TieBreak) -> StandingView:
        entrant, open_games = row.entrant, self._list_unfinished_games(row)
        latest_game_id = next((entry.pairing.game for entry in reversed(row.pairings) if entry.pairing.game), None)
        return StandingView(
            entrant.player_id,
            row.rank,
            formatting.format_entrant_name(self._state, row),
            entrant.player_id == self.user.player.id,
            entrant.rating,
            row.points,
            row.tie_breaks[tie_break],
            open_games,
            open_games[0].game_id if open_games else latest_game_id,
        )

    def _list_unfinished_games(self, row: RankedPlayer) -> tuple[OpenGame, ...]:
        return tuple(
            OpenGame(entry.pairing.game, self._state.get_player_name(entry.opponent_id))
            for entry in row.pairings
            if entry.pairing.game and not (entry.pairing.result or self._state.tournament.stage.is_over)
        )

    def _build_pairing_view(self, pairing: Pairing) -> PairingView:
        return PairingView(
            formatting.format_pairing_player_names(self._state, pairing),
            formatting.format_pairing_result(self._state, pairing),
            pairing.game,
        )


class BrowserTournamentController(TournamentController):
    """Tournament controller for the browser session `browser`.

    An anonymous user is registered as a player when they join the tournament.
    """

    def __init__(self, browser: BrowserSession, tournament_id: int) -> None:
        self._browser = browser
        super().__init__(browser.user, tournament_id)

    @property
    @override
    def user(self) -> UserSession:
        return self._browser.user

    @property
    @override
    def _is_guest(self) -> bool:
        return False

    def join_with_name(self, name: str) -> None:
        """Register the browser if it is anonymous, and join the tournament. A non-blank `name` becomes the player's
        name.
        """
        self._browser.register_with_name(name)
        self.perform_action(TournamentAction.JOIN)


# Creation

_SYSTEM_DESCRIPTIONS = {
    PairingSystem.SWISS: "A few rounds, each against somebody with about your score.",
    PairingSystem.ROUND_ROBIN: (
        "Everybody plays everybody. With days a move it is a league, and all games begin together."
    ),
    PairingSystem.ARENA: "For a set time, you play again as soon as somebody is free.",
}
# For each pairing system: the `TournamentConfig` field that sets the length, and the labels of its values.
_LENGTH_FIELDS: dict[PairingSystem, tuple[str, dict[Any, str]]] = {
    PairingSystem.SWISS: ("rounds", {None: "Enough rounds"} | {rounds: f"{rounds} rounds" for rounds in range(3, 10)}),
    PairingSystem.ROUND_ROBIN: ("is_double_round_robin", {False: "Once round", True: "Twice round"}),
    PairingSystem.ARENA: ("minutes", {minutes: f"{minutes} minutes" for minutes in (60, 90, 120, 15, 30, 45)}),
}
_START_DELAY_LABELS = {
    None: "When you say",
    5: "In 5 minutes",
    15: "In 15 minutes",
    60: "In an hour",
    24 * 60: "In a day",
}


class FormField(NamedTuple):
    """A field of `TournamentForm`. `choices` maps each possible `value` to its label."""

    name: str
    label: str
    choices: Mapping[Any, str]
    value: object
    description: str


class TournamentForm:
    """The field values of the form that creates a tournament."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {
            "system": PairingSystem.SWISS,
            "variant": LOA,
            "time_control": player_api.DEFAULT_TIME_CONTROL,
            "start_delay_minutes": None,
            "is_casual": False,
        } | {name: next(iter(choices)) for name, choices in _LENGTH_FIELDS.values()}

    @property
    def variant(self) -> Variant:
        return cast(Variant, self._values["variant"])

    def list_fields(self) -> list[FormField]:
        """Return the fields that apply to the selected pairing system."""
        system = self._values["system"]
        description, (length_name, length_labels) = _SYSTEM_DESCRIPTIONS[system], _LENGTH_FIELDS[system]
        time_controls = [*TIME_CONTROLS, *([] if system is PairingSystem.ARENA else CORRESPONDENCE_TIME_CONTROLS)]
        fields: list[tuple[str, str, Mapping[Any, str], str]] = [
            ("system", "System", {option: option.display_name.capitalize() for option in PairingSystem}, description),
            ("variant", "Game", {option: option.title for option in VARIANTS.values()}, self.variant.goal),
            ("time_control", "Clock", {option: format_time_control(option) for option in time_controls}, description),
            (length_name, "Length", length_labels, description),
            ("start_delay_minutes", "Starts", _START_DELAY_LABELS, "You can always start it sooner."),
            ("is_casual", "Stakes", {False: "Rated", True: "Casual"}, "Casual changes no rating."),
        ]
        return [FormField(name, label, choices, self._values[name], text) for name, label, choices, text in fields]

    def set_value(self, name: str, value: object) -> None:
        """Set the form field `name` to `value`, which must be one of that field's choices.

        If the form then combines the arena system with a correspondence time control, reset the time control to the
        default.
        """
        self._values[name] = value
        if self._values["system"] is PairingSystem.ARENA and self._values["time_control"].days:
            self._values["time_control"] = player_api.DEFAULT_TIME_CONTROL

    def create_tournament(self, user: UserSession) -> int:
        """Create the tournament with `user` as an entrant, and return its ID.

        Raise `LoaError` if `user` may not create a tournament.
        """
        values = self._values
        length_name, _ = _LENGTH_FIELDS[values["system"]]
        game_config = GameConfig(self.variant, values["time_control"], values["is_casual"])
        return player_api.create_tournament(
            user, values["system"], game_config, values["start_delay_minutes"], **{length_name: values[length_name]}
        )


def create_tournament_from_args(
    user: UserSession, system: PairingSystem, game_args: list[str], start_delay_minutes: int | None
) -> int:
    """Create a tournament with the pairing system `system`, and return its ID.

    `game_args` are the game options as command words, such as `reversi 5+3`. The tournament starts after
    `start_delay_minutes`, or when its creator starts it if `start_delay_minutes` is None.
    """
    game_config, _ = parse_challenge_args(game_args)
    return player_api.create_tournament(user, system, game_config, start_delay_minutes)
