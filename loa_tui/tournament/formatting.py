"""Text, crosstable and JSON representations of a tournament, shared by all front ends."""

import time
from contextlib import suppress
from typing import NamedTuple, override

from loa_tui.rules import Side
from loa_tui.rules.time_control import format_time_left
from loa_tui.rules.tournament import (
    EntrantStatus,
    Pairing,
    PairingResult,
    PairingSystem,
    Tournament,
    TournamentConfig,
    TournamentStatus,
)
from loa_tui.text import align_columns, join_words, pluralize
from loa_tui.tournament import scoring
from loa_tui.tournament.pairing import count_round_robin_rounds
from loa_tui.tournament.scoring import PlayerPairing, RankedPlayer, TieBreak
from loa_tui.tournament.state import TournamentState, TournamentTiming

TIE_BREAK_NAMES = {
    TieBreak.BRIGHTWELL: "Brightwell",
    TieBreak.BUCHHOLZ: "Buchholz",
    TieBreak.OWN_GAMES: "Own games",
    TieBreak.SONNEBORN_BERGER: "Sonneborn-Berger",
    TieBreak.PERFORMANCE: "Performance",
}
"""Display name of each tie-break."""
_TIE_BREAK_DESCRIPTIONS = {
    TieBreak.BRIGHTWELL: "a player's discs, plus 6 times their opponents' points. A bye, or an opponent who missed a "
    "round by leaving, counts as 32 discs and the player's own points. A game that was not played out counts 64-0, "
    "or 32-32",
    TieBreak.BUCHHOLZ: "the sum of the opponents' points. A bye or a forfeit counts as the player's own",
    TieBreak.OWN_GAMES: "the points from the games between those who are still level",
    TieBreak.SONNEBORN_BERGER: "the points of the opponents who were beaten, and half of those who were drawn with",
    TieBreak.PERFORMANCE: "the mean of the opponents' ratings as they joined, "
    "with 500 more for a win and 500 less for a loss",
}
_SCORING_DESCRIPTIONS = {
    PairingSystem.ROUND_ROBIN: "A win is 1 point, and a draw a half.",
    PairingSystem.SWISS: "A win or a bye is 1 point, and a draw a half.",
    PairingSystem.ARENA: "A win is 2 points and a draw 1, doubled after two wins in a row. "
    "A game that is open at the end doesn't count.",
}
_RESULT_LABELS = {
    PairingResult.BLACK: "1-0",
    PairingResult.WHITE: "0-1",
    PairingResult.DRAW: "½-½",
    PairingResult.NEITHER: "0-0",
}
_MAX_LISTED_WINNERS = 4


class StatusMessage(NamedTuple):
    """A status sentence. If `countdown_seconds` is set, `str` appends the countdown to `text`."""

    text: str
    countdown_seconds: float | None = None

    @override
    def __str__(self) -> str:
        return (
            self.text if self.countdown_seconds is None else f"{self.text} {format_time_left(self.countdown_seconds)}."
        )


class StartTime(NamedTuple):
    """A tournament's start time as the Unix `timestamp`, with a `label` such as "Starts" or "Started".

    `str` returns `label` followed by the date and time in the server's time zone.
    """

    label: str
    timestamp: float

    @override
    def __str__(self) -> str:
        return f"{self.label} {format_date_and_time(self.timestamp)}"


def format_date_and_time(timestamp: float) -> str:
    """Return the Unix `timestamp` in the server's time zone, such as "Fri 8 Jan 2027, 19:30 CET"."""
    local_time = time.localtime(timestamp)
    return time.strftime(f"%a {local_time.tm_mday} %b %Y, %H:%M %Z", local_time)


def find_start_time(tournament: Tournament) -> StartTime | None:
    """Return the actual start time of `tournament`, or its scheduled start time if it has not started.

    Return None if neither time is set.
    """
    label = "Was planned for" if tournament.stage.is_over else "Starts"
    if tournament.started_at or tournament.stage in (TournamentStatus.RUNNING, TournamentStatus.FINISHED):
        label = "Started"
    if timestamp := tournament.started_at or tournament.plan.starts_at:
        with suppress(OverflowError, OSError, ValueError):  # A corrupt `timestamp` must not fail the lobby.
            time.localtime(timestamp)
            return StartTime(label, timestamp)
    return None


def format_points(points: float) -> str:
    """Return `points` in chess notation, such as 2½."""
    whole, fraction = divmod(points, 1)
    return f"{whole:g}½".removeprefix("0") if fraction == 0.5 else f"{points:g}"


def _format_points_with_unit(row: RankedPlayer) -> str:
    return f"{format_points(row.points)} point{'' if 0 < row.points <= 1 else 's'}"


def format_tournament_config(config: TournamentConfig) -> str:
    """Return the pairing system, variant, time control and rated status in `config` as text."""
    system_labels = {
        PairingSystem.SWISS: f"Swiss of {pluralize(config.rounds, 'round')}" if config.rounds else "Swiss",
        PairingSystem.ROUND_ROBIN: "Double round robin" if config.is_double_round_robin else "Round robin",
        PairingSystem.ARENA: f"{config.minutes:g}-minute arena",
    }
    variant, time_control, is_casual = config.game_config
    return f"{system_labels[config.system]}, {variant.title}, {time_control}, {'casual' if is_casual else 'rated'}"


def format_tournament_progress(state: TournamentState) -> str:
    """Return a short summary of the progress of `state`, such as "running, round 2 of 5"."""
    tournament = state.tournament
    if tournament.stage is TournamentStatus.WAITING:
        return f"not started, {len(state.entrants)} joined"
    if winners := state.winners:
        return f"finished, {winners[0].entrant.name} won" if len(winners) == 1 else "finished, win shared"
    if tournament.stage.is_over or state.config.system is PairingSystem.ARENA or state.config.is_correspondence:
        return tournament.stage
    return f"running, round {max(tournament.round, 1)} of {state.round_count}"


def build_status_message(state: TournamentState, timing: TournamentTiming) -> StatusMessage:
    """Return a message that describes the status of the tournament `state`, such as when its next round starts.

    `timing` supplies the countdown, if there is one.
    """
    tournament, config, seconds = state.tournament, state.config, timing.countdown_seconds
    if tournament.stage.is_over:
        return StatusMessage(format_final_result(state))
    if timing.is_paused:
        return StatusMessage("The host has paused the club, and the tournament with it.")
    if tournament.stage is TournamentStatus.WAITING and seconds is None:
        return StatusMessage(f"It starts when {'its maker' if tournament.maker else 'the host'} says so.")
    if tournament.stage is TournamentStatus.WAITING:
        return StatusMessage("It starts in", seconds)
    if config.system is PairingSystem.ARENA:
        return StatusMessage("The arena ends in", seconds)
    if not state.ongoing_pairings:
        if state.is_last_round_paired:
            return StatusMessage("The last game is over.")
        next_round = f"Round {tournament.round + 1} of {state.round_count}"
        seconds = config.break_seconds if seconds is None else seconds
        return (
            StatusMessage(f"{next_round} starts in", seconds)
            if seconds
            else StatusMessage(f"{next_round} is being paired.")
        )
    remaining_games = f"{pluralize(len(state.ongoing_pairings), 'game')} to finish"
    if config.is_correspondence and config.system is PairingSystem.ROUND_ROBIN:
        return StatusMessage(f"The league has {remaining_games}.")
    next_event = "the winner is named" if state.is_last_round_paired else _describe_round_interval(config)
    return StatusMessage(
        f"Round {tournament.round} of {state.round_count} has {remaining_games}, and then {next_event}."
    )


def _describe_round_interval(config: TournamentConfig) -> str:
    return f"a break of {format_time_left(config.break_seconds)}" if config.break_seconds else "the next begins"


def format_round_count_warning(state: TournamentState) -> str | None:
    """Return a warning if the Swiss tournament `state` has too many rounds to avoid repeat pairings, or else None.

    There is no warning once the last round has been paired.
    """
    config, player_count = state.config, state.active_player_count
    if not config.rounds or state.tournament.stage.is_over or state.is_last_round_paired or player_count < len(Side):
        return None
    if config.rounds <= count_round_robin_rounds(player_count, is_double=False):
        return None
    return f"{config.rounds} rounds are too many for {player_count} players: some will meet twice."


def format_final_result(state: TournamentState) -> str:
    """Return a sentence that names the winners of the ended tournament `state`, or states that there is no winner."""
    name, winners = state.config.name, state.winners
    if state.tournament.stage is TournamentStatus.CANCELLED:
        return f"{name} was cancelled."
    if not winners:
        return f"{name} has ended with no winner."
    names = [row.entrant.name for row in winners]
    if len(winners) > 1:
        winner_names = join_words(names) if len(names) <= _MAX_LISTED_WINNERS else f"{len(names)} players"
        return f"{winner_names} share first place in {name}, with {_format_points_with_unit(winners[0])}."
    is_decided_by_tie_break = len(state.standings) > 1 and state.standings[1].points == winners[0].points
    suffix = ", on the tie-break" if is_decided_by_tie_break else ""
    return f"{names[0]} wins {name}, with {_format_points_with_unit(winners[0])}{suffix}."


def format_rank_out_of_total(row: RankedPlayer, state: TournamentState) -> str:
    """Return the rank in `row` and the number of players in `state`, such as "2nd of 8"."""
    is_teen = row.rank % 100 in (11, 12, 13)
    suffix = "th" if is_teen else {1: "st", 2: "nd", 3: "rd"}.get(row.rank % 10, "th")
    return f"{row.rank}{suffix} of {len(state.standings)}"


def format_player_status(state: TournamentState, player_id: int) -> str:
    """Return a message that tells the player `player_id` their rank and game status in the tournament `state`.

    Return "" if `player_id` is not an entrant.
    """
    if not (row := state.rows_by_player_id.get(player_id)):
        return ""
    override_messages = [
        f"The host has set {format_pairing_player_names(state, pairing)} to {_RESULT_LABELS[pairing.result]}."
        for pairing in (player_pairing.pairing for player_pairing in row.pairings)
        if pairing.overruled and pairing.result
    ]
    warning = format_round_count_warning(state) if player_id == state.tournament.maker else None
    return " ".join(
        filter(None, (_format_entrant_status_sentence(state, row, player_id), *override_messages[-1:], warning))
    )


def _format_entrant_status_sentence(state: TournamentState, row: RankedPlayer, player_id: int) -> str:
    status, entrant_status = state.tournament.stage, row.entrant.attendance
    if status.is_over:
        return f"You came {format_rank_out_of_total(row, state)}." if state.winners else ""
    if entrant_status is not EntrantStatus.IN:
        return "You have left." if entrant_status is EntrantStatus.LEFT else "You are paused, for missing a game."
    if pairings := state.list_ongoing_pairings(player_id):
        opponent_name = state.get_player_name(pairings[0].get_opponent_id(player_id))
        return (
            f"You have {len(pairings)} games open." if pairings[1:] else f"Your game against {opponent_name} is open."
        )
    if state.config.system is PairingSystem.ARENA and status is TournamentStatus.RUNNING:
        return f"You are {format_rank_out_of_total(row, state)}, and will be paired when somebody is free."
    if not row.pairings and state.is_last_round_paired:
        return "You joined too late for the last round."
    if not row.pairings:
        return "You are in, and your game will open by itself."
    has_bye = state.ongoing_pairings and row.pairings[-1].pairing.result is PairingResult.BYE
    suffix = ", and have a bye" if has_bye else ""
    return f"You are {format_rank_out_of_total(row, state)}, with {_format_points_with_unit(row)}{suffix}."


def format_pairing_player_names(state: TournamentState, pairing: Pairing) -> str:
    """Return the player names of `pairing`, Black first, or a single name for a bye."""
    black_name = state.get_player_name(pairing.black)
    return f"{black_name} v {state.get_player_name(pairing.white)}" if pairing.white else black_name


def format_pairing_result(state: TournamentState, pairing: Pairing) -> str:
    """Return the result of `pairing` as text with Black's score first, such as "1-0", or a status such as "playing"."""
    if not pairing.result:
        return "not counted" if state.tournament.stage.is_over else "playing"
    suffix = " by the host" if pairing.overruled else " forfeit" if pairing.forfeit else ""
    if pairing.black_discs is not None:
        return f"{pairing.black_discs}-{64 - pairing.black_discs}{suffix}"
    return _RESULT_LABELS.get(pairing.result, pairing.result) + suffix


def format_round_title(state: TournamentState, pairing: Pairing) -> str:
    """Return the heading displayed above `pairing`: "Round N", or "Games" if the tournament `state` is an arena."""
    return "Games" if state.config.system is PairingSystem.ARENA else f"Round {pairing.round}"


def format_scoring_rules(config: TournamentConfig) -> list[str]:
    """Return one sentence on how points are awarded under `config`, followed by one sentence for each tie-break."""
    numbered_tie_breaks = enumerate(scoring.list_tie_breaks(config), 1)
    return [
        _SCORING_DESCRIPTIONS[config.system],
        *(
            f"Tie-break {ordinal}, {TIE_BREAK_NAMES[tie_break]}: {_TIE_BREAK_DESCRIPTIONS[tie_break]}."
            for ordinal, tie_break in numbered_tie_breaks
        ),
    ]


_LEGENDS = {
    PairingSystem.ROUND_ROBIN: "Each column has the results against the player on that line.",
    PairingSystem.SWISS: "In a round, +3b is a win against line 3 with Black. - is a loss, = a draw, and w White.",
    PairingSystem.ARENA: "Games has the points from each, in order.",
}
_SCORE_SYMBOLS = {1: "+", 0.5: "=", 0: "-"}
_TIE_BREAK_ABBREVIATIONS = {TieBreak.SONNEBORN_BERGER: "S-B", TieBreak.OWN_GAMES: "Own"}
_OPEN_SYMBOL, _VOID_SYMBOL, _FORFEIT_SYMBOL = "*", "v", "f"
_MAX_LISTED_ARENA_GAMES = 20


def format_entrant_name(state: TournamentState, row: RankedPlayer) -> str:
    """Return the player's name from the standings row `row`, followed by "(left)" or "(paused)" if that is their
    status.
    """
    entrant, is_over = row.entrant, state.tournament.stage.is_over
    should_show_status = entrant.attendance is EntrantStatus.LEFT or (
        entrant.attendance is EntrantStatus.PAUSED and not is_over
    )
    return f"{entrant.name} ({entrant.attendance})" if should_show_status else entrant.name


def format_tie_break_heading(tie_break: TieBreak) -> str:
    """Return the name of `tie_break`, abbreviated to fit a column."""
    return _TIE_BREAK_ABBREVIATIONS.get(tie_break) or TIE_BREAK_NAMES[tie_break]


def build_crosstable(state: TournamentState) -> list[list[str]]:
    """Return the crosstable of `state`: a heading row, and then a row of cells for each player.

    Opponents are identified by row number, because ranks can be shared.
    """
    tie_breaks, standings = scoring.list_tie_breaks(state.config), state.standings
    row_numbers: dict[int | None, int] = {row.entrant.player_id: number for number, row in enumerate(standings, 1)}
    column_count = {PairingSystem.ROUND_ROBIN: len(standings), PairingSystem.SWISS: state.tournament.round}.get(
        state.config.system
    )
    headings = ["Games"] if column_count is None else [str(number) for number in range(1, column_count + 1)]
    table = [["", "Player", "Points", *headings, *map(format_tie_break_heading, tie_breaks)]]
    for row in standings:
        tie_break_cells = (format_points(row.tie_breaks[tie_break]) for tie_break in tie_breaks)
        leading_cells = [
            str(row_numbers[row.entrant.player_id]),
            format_entrant_name(state, row),
            format_points(row.points),
        ]
        table.append([*leading_cells, *_build_crosstable_result_cells(state, row, row_numbers), *tie_break_cells])
    return table


def _build_crosstable_result_cells(
    state: TournamentState, row: RankedPlayer, row_numbers: dict[int | None, int]
) -> list[str]:
    if state.config.system is PairingSystem.ARENA:
        ellipsis = "… " if len(row.pairings) > _MAX_LISTED_ARENA_GAMES else ""
        return [ellipsis + " ".join(map(_format_points_cell, row.pairings[-_MAX_LISTED_ARENA_GAMES:]))]
    if state.config.system is PairingSystem.ROUND_ROBIN:
        pairings_by_opponent = (
            [player_pairing for player_pairing in row.pairings if player_pairing.opponent_id == other]
            for other in row_numbers
        )
        return [
            "x" if other is row else " ".join(map(_format_points_cell, pairings))
            for other, pairings in zip(state.standings, pairings_by_opponent, strict=True)
        ]
    cells_by_round = {
        player_pairing.pairing.round: _format_swiss_crosstable_cell(player_pairing, row_numbers)
        for player_pairing in row.pairings
    }
    return [cells_by_round.get(round_number, "") for round_number in range(1, state.tournament.round + 1)]


def _format_points_cell(player_pairing: PlayerPairing) -> str:
    if not player_pairing.is_scored:
        return _VOID_SYMBOL if player_pairing.pairing.result else _OPEN_SYMBOL
    return format_points(player_pairing.points) + (_FORFEIT_SYMBOL if player_pairing.pairing.forfeit else "")


def _format_swiss_crosstable_cell(player_pairing: PlayerPairing, row_numbers: dict[int | None, int]) -> str:
    pairing = player_pairing.pairing
    if pairing.result is PairingResult.BYE:
        return "bye"
    sign = _SCORE_SYMBOLS[player_pairing.score] if player_pairing.is_scored else _format_points_cell(player_pairing)
    suffix = _FORFEIT_SYMBOL if pairing.forfeit else player_pairing.side.display_name[0].lower()
    return f"{sign}{row_numbers.get(player_pairing.opponent_id, '?')}{suffix}"


def format_crosstable_legend(state: TournamentState) -> list[str]:
    """Return the symbol legend and scoring rules that are displayed under the crosstable of `state`."""
    symbol_notes = {
        f"{_FORFEIT_SYMBOL} is a forfeit.": any(pairing.forfeit for pairing in state.pairings),
        f"{_VOID_SYMBOL} is void.": any(pairing.result is PairingResult.VOID for pairing in state.pairings),
        f"{_OPEN_SYMBOL} has no result.": any(not pairing.result for pairing in state.pairings),
    }
    legend = " ".join([_LEGENDS[state.config.system], *(note for note, is_used in symbol_notes.items() if is_used)])
    return [legend, *format_scoring_rules(state.config)]


def format_pairing_line(players: str, result: str, game_id: int | None) -> str:
    """Return a line with the player names `players`, the `result` text, and `game_id` unless it is None."""
    return f"{players}: {result}{f' (game {game_id})' if game_id else ''}"


def format_pairings_by_round(state: TournamentState) -> list[str]:
    """Return lines that list the pairings of `state` by round, with their results and game IDs."""
    lines = []
    for pairings in state.rounds:
        lines.append(format_round_title(state, pairings[0]))
        for pairing in pairings:
            players, result = format_pairing_player_names(state, pairing), format_pairing_result(state, pairing)
            lines.append(f"  {format_pairing_line(players, result, pairing.game)}")
    return lines


def format_tournament_list_row(state: TournamentState) -> str:
    """Return the row for `state` in a plain-text list of tournaments."""
    summary = f"{format_tournament_config(state.config)}; {format_tournament_progress(state)}"
    start_time = find_start_time(state.tournament)
    return f"{state.tournament.id:>3}  {state.config.name}: {summary}{f'. {start_time}' if start_time else ''}"


def format_tournament_report(state: TournamentState, timing: TournamentTiming, url: str) -> list[str]:
    """Return lines of text that show the settings, status, `url`, crosstable and pairings of the tournament `state`."""
    header_lines = [
        f"{state.config.name}: {format_tournament_config(state.config)}.",
        str(build_status_message(state, timing)),
    ]
    start_time = find_start_time(state.tournament)
    header_lines += filter(None, [f"{start_time}." if start_time else None, format_round_count_warning(state), url])
    if not state.pairings:
        return [*header_lines, f"Players: {join_words(entrant.name for entrant in state.entrants)}."]
    return [
        *header_lines,
        "",
        *align_columns(build_crosstable(state)),
        "",
        *format_crosstable_legend(state),
        "",
        *format_pairings_by_round(state),
    ]


def build_tournament_summary_json(state: TournamentState) -> dict[str, object]:
    """Return a JSON-serializable summary of the tournament `state`: its ID, name, settings, status and player count."""
    tournament, config = state.tournament, state.config
    summary: dict[str, object] = {"id": tournament.id, "name": config.name, "system": config.system}
    summary |= {
        "game": config.game_config.variant.key,
        "clock": str(config.game_config.time_control),
        "casual": config.game_config.casual,
    }
    return summary | {"state": tournament.stage, "starts": config.starts_at, "players": len(state.entrants)}


def build_tournament_detail_json(state: TournamentState) -> dict[str, object]:
    """Return a JSON-serializable summary of the tournament `state`, including its "rounds" and "standings"."""
    rounds = [
        [
            {
                "black": state.get_player_name(pairing.black),
                "white": pairing.white and state.get_player_name(pairing.white),
            }
            | {
                "game": pairing.game,
                "result": pairing.result,
                "forfeit": pairing.forfeit,
                "overruled": pairing.overruled,
            }
            for pairing in pairings
        ]
        for pairings in state.rounds
    ]
    if state.config.system is PairingSystem.ARENA and state.tournament.round:
        rounds = rounds or [[]]
    main_tie_break = scoring.get_reported_tie_break(state.config)
    standings = [
        {"rank": row.rank, "name": row.entrant.name, "points": row.points, "tiebreak": row.tie_breaks[main_tie_break]}
        | {"tiebreaks": row.tie_breaks, "attendance": row.entrant.attendance}
        for row in state.standings
    ]
    return build_tournament_summary_json(state) | {"rounds": rounds, "standings": standings}
