"""View models and commands for player names, devices, statistics, leaderboards, members and standings."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from loa_tui.engine.kernel.limits import SearchLimits
from loa_tui.profile import statistics
from loa_tui.rules import BLACK, VARIANTS, Game, Position, Variant, daily, levels
from loa_tui.session.user_session import UserSession
from loa_tui.storage import StoreError
from loa_tui.storage.errors import OrphanedAccountError
from loa_tui.storage.member_models import Device
from loa_tui.text import pluralize
lazy from loa_tui.club import devices, membership
lazy from loa_tui.game import messages
lazy from loa_tui.presenters import saved_games, tournament
lazy from loa_tui.presenters.browser_session import BrowserSession
lazy from loa_tui.profile import daily_benchmarks

_LEVEL_DESCRIPTIONS = {
    levels.AUTO: "The level that suits your rating. It climbs as you do.",
    "easy": "Looks one move ahead, and not very hard.",
    "medium": "Looks three moves ahead. It plays the Daily.",
    "hard": "Expert's judgement, with only a moment to think.",
    "expert": "The whole engine, for the time given in Settings.",
}
# Description of the numbered levels rated below each named level.
_NUMBERED_LEVEL_DESCRIPTIONS = {
    "easy": "Has a beginner's plan, and never looks at your reply.",
    "medium": "Between Easy and Medium. It overlooks things.",
    "hard": "Between Medium and Hard. It sees threats, and misjudges.",
    "expert": "Between Hard and Expert. It makes few mistakes.",
}


class NamePrompt(NamedTuple):
    """The view model of an optional input field for the player's name.

    `note` tells the user which name is used if the field is left empty.
    """

    label: str
    note: str


def find_name_prompt(browser: BrowserSession) -> NamePrompt | None:
    """Return the prompt that asks the user of `browser` for a display name, or None if they have already chosen one.

    The prompt is shown before the user joins a game or tournament with other users.
    """
    if browser.has_chosen_name:
        return None
    fallback = f"stay {browser.user.player.name}" if browser.is_registered else "get a made-up one"
    return NamePrompt("Your name", f"Others will see it. Leave it empty to {fallback}.")


class DeviceView(NamedTuple):
    """One of the user's SSH keys or browsers."""

    fingerprint: str
    name: str
    """The device's client, such as "Chrome on Android"."""
    status: str
    """Either "this device" or a phrase such as "last seen today"."""
    identifier: str
    """A key's fingerprint or a browser's label, which distinguishes devices with the same `name`."""
    removal_prompt: str | None
    """The confirmation question, or None for the current device, which can't be removed."""

    @property
    def summary(self) -> str:
        return f"{self.name}, {self.status}"


class LinkCode(NamedTuple):
    """A single-use `code` that links another device to a member, and the `instructions` to display before the code."""

    instructions: str
    code: str


def list_devices(user: UserSession) -> list[DeviceView]:
    """Return the devices of `user`, oldest first. Raise `LoaError` for a guest."""
    views = []
    for device in devices.list_devices(user):
        name = device.description or ("A browser" if device.kind == "browser" else "An SSH key")
        is_current, identifier = device.fingerprint == user.key_fingerprint, device.label or device.fingerprint
        status = "this device" if is_current else _format_last_seen_date(device)
        prompt = None if is_current else f"Remove this device? {name}, {status}, {identifier}"
        views.append(DeviceView(device.fingerprint, name, status, identifier, prompt))
    return views


def _format_last_seen_date(device: Device) -> str:
    if not device.last_seen_on:
        return "last use unknown"
    day_count = max((daily.get_today() - device.last_seen_on).days, 0)
    return f"last seen { {0: 'today', 1: 'yesterday'}.get(day_count, f'{day_count} days ago') }"


def remove_device(user: UserSession, fingerprint: str) -> None:
    """Unlink the device `fingerprint` from `user`, and close that device's connections.

    Raise `LoaError` if the device does not belong to `user`, or is the device that `user` is connected from.
    """
    devices.unlink_device(user, fingerprint)


def issue_link_code(user: UserSession) -> LinkCode:
    """Issue and return a code that links another device to `user`. Any code that `user` was issued before is
    invalidated.
    """
    instructions, _, code = devices.issue_link_code(user).rpartition(" ")
    return LinkCode(instructions, code)


def link_ssh_key(user: UserSession, code: str) -> None:
    """Link the SSH key of `user` to the member who issued the link code `code`.

    The front end must then exit, so that the user logs in again as that member.
    """
    devices.link_current_device(user, code)


def link_browser(browser: BrowserSession, code: str, is_confirmed: bool = False) -> str | None:
    """Link `browser` to the member who issued the link code `code`, and return None. The page must then reconnect.

    If linking would make the browser's own games inaccessible and `is_confirmed` is false, do not link, and return a
    warning message instead.
    """
    try:
        browser.link_device(code, abandon_account=is_confirmed)
    except OrphanedAccountError:
        return "This browser has games of its own. Once it is linked, you can't open or finish those again."
    return None


def describe_engine_level(variant: Variant, level: str) -> str:
    """Return a description of how the engine plays `variant` at `level`, which may be `AUTO`."""
    ratings = levels.get_level_ratings(variant)
    return _LEVEL_DESCRIPTIONS.get(level) or next(
        description for name, description in _NUMBERED_LEVEL_DESCRIPTIONS.items() if ratings[level] < ratings[name]
    )


def describe_engine_opponent(user: UserSession, variant: Variant, level: str) -> str:
    """Return a description of the engine difficulty level `level` in `variant`.

    The text also states the rating of `user`, if `user` has played a rated game of `variant`.
    """
    description = describe_engine_level(variant, level)
    with suppress(StoreError):
        if (rating := user.get_rating(variant)).games:
            return f"{description} Your rating is {rating.value:.0f}."
    return description


def compute_adjacent_engine_level(user: UserSession, variant: Variant, level: str, step: int) -> str:
    """Return the engine level that is `step` levels stronger than `level` in `variant`, clamped to the valid range."""
    ordered_levels = list(levels.get_level_ratings(variant))
    index = ordered_levels.index(user.resolve_opponent_level(variant, level)) + step
    return ordered_levels[min(max(index, 0), len(ordered_levels) - 1)]


class ResultRow(NamedTuple):
    """The user's win, draw and loss counts against one opponent, or their totals against all opponents."""

    opponent: str
    counts: tuple[int, int, int]
    best_score: int | None = None


class VariantStatsView(NamedTuple):
    """The user's statistics in one variant."""

    variant: Variant
    has_played: bool
    rating: str | None
    rating_note: str
    """The rating's uncertainty and game count, or how to get a rating if there is none."""
    rating_history: list[float]
    recommended_level: str
    highest_beaten_level: str | None
    beaten_caption: str
    results: list[ResultRow]
    """Results against people, and then against each level, strongest first."""
    total: ResultRow | None
    """The sum of `results`, or None if there are fewer than two."""


class StatisticsView(NamedTuple):
    """The user's statistics for all variants, the daily challenge and puzzles."""

    variants: list[VariantStatsView]
    daily_title: str
    puzzle_title: str
    solved_puzzle_fraction: float


def build_statistics_view(user: UserSession) -> StatisticsView:
    """Return the view model of the statistics of `user`. Building it scans all of the user's games."""
    stats = statistics.get_player_stats(user)
    return StatisticsView(
        list(map(_build_variant_stats_view, stats.variants)),
        f"The Daily: a streak of {pluralize(stats.daily_streak, 'day')}",
        f"Puzzles: {stats.solved_puzzle_count} of {stats.puzzle_count}",
        stats.solved_puzzle_count / stats.puzzle_count,
    )


def _build_variant_stats_view(stats: statistics.VariantStats) -> VariantStatsView:
    rating, beaten_level = stats.rating, stats.beaten_levels[-1] if stats.beaten_levels else None
    uncertainty = "provisional" if rating.is_provisional else f"± {rating.deviation:.0f}"
    results = [
        ResultRow(levels.format_level_title(level) if level else "People", (wins, draws, losses), best_score)
        for _, level, wins, draws, losses, best_score in reversed(stats.result_counts)
    ]
    return VariantStatsView(
        stats.variant,
        stats.has_played,
        f"{rating.value:.0f}" if rating.games else None,
        f"{uncertainty}, {pluralize(rating.games, 'game')}"
        if rating.games
        else "Beat the computer with no hint or undo. Your rating climbs, and the level with it.",
        stats.rating_history,
        levels.format_level_title(stats.recommended_level),
        beaten_level,
        f"Highest beaten: {levels.format_level_name(beaten_level)}" if beaten_level else "None beaten yet",
        results,
        ResultRow("All", stats.result_totals) if len(results) > 1 else None,
    )


def list_daily_scores(user: UserSession, day_count: int) -> dict[date, int | None]:
    """Return a dict that maps each of the last `day_count` dates, oldest first, to the daily challenge score of `user`.

    The value is None for a date on which `user` has no leaderboard score.
    """
    scores, today = statistics.get_daily_scores(user, day_count), daily.get_today()
    return {day: scores.get(day) for day in (today - timedelta(offset) for offset in reversed(range(day_count)))}


def format_statistics(user: UserSession) -> list[str]:
    """Return the statistics of `user` as sentences."""
    return statistics.format_stats(statistics.get_player_stats(user))


class LeaderboardEntry(NamedTuple):
    rank: int
    name: str
    score: int
    is_own: bool

    @property
    def marked_name(self) -> str:
        return f"{self.name} (you)" if self.is_own else self.name


class LeaderboardView(NamedTuple):
    """The top rows of a daily challenge leaderboard, and the user's own row regardless of its rank."""

    entries: list[LeaderboardEntry]
    player_count: int
    note: str | None
    """A message that explains why `entries` is empty, or why the user's finished attempt is not ranked."""


def build_leaderboard_view(user: UserSession, day: date, max_count: int | None = None) -> LeaderboardView:
    """Return the daily challenge leaderboard for `day`, with the top `max_count` rows and the row of `user`.

    If `max_count` is None, include all rows. Raise `LoaError` if `day` is in the future.
    """
    rows = statistics.get_daily_leaderboard(user, day)
    entries = [
        LeaderboardEntry(row.rank, row.name, row.score, row.player == user.player.id)
        for index, row in enumerate(rows)
        if max_count is None or index < max_count or row.player == user.player.id
    ]
    note = None if rows else f"Nobody has a ranked score for {day}."
    if user.store.results.has_duplicate_daily_attempt(user.player.id, day):
        note = "Your attempt has the same moves as an earlier one, so it has no rank."
    return LeaderboardView(entries, len(rows), note)


def format_leaderboard(user: UserSession, day: date) -> list[str]:
    """Return the whole leaderboard for `day` as lines of text. Raise `LoaError` if `day` is in the future."""
    view = build_leaderboard_view(user, day)
    rows = [
        f"{rank:>4}  {name:<16}  {score:>3}{'  (you)' if is_own else ''}" for rank, name, score, is_own in view.entries
    ]
    return [*([f"The Daily, {day}"] if rows else []), *rows, *([view.note] if view.note else [])]


def list_benchmark_scores(user: UserSession, day: date, cancellation: SearchLimits) -> dict[str, int]:
    """Return the scores that the engine achieves in the daily challenge of `day`, keyed by difficulty level.

    The highest score is first. `cancellation` cancels the engine's searches. This function is thread-safe.
    """
    return dict(daily_benchmarks.list_benchmark_scores(user, day, cancellation))


class BestWinView(NamedTuple):
    """The view model of the shortest known win in a daily challenge.

    `game` is the winning game, and `summary` is a sentence that states its length and winner.
    """

    game: Game
    summary: str


def can_view_shortest_win(user: UserSession, day: date) -> bool:
    return not daily_benchmarks.get_shortest_win_access_error(user, day)


def create_shortest_win_task(user: UserSession, day: date) -> Callable[[SearchLimits], BestWinView]:
    """Return a thread-safe function that finds the shortest known win in the daily challenge of `day`.

    Raise `LoaError` if `user` may not see that win yet, for example because their ranked attempt has not ended.
    """
    return partial(_build_shortest_win_view, user, day, daily_benchmarks.find_best_ranked_game(user, day))


def _build_shortest_win_view(
    user: UserSession, day: date, ranked_game: Game | None, cancellation: SearchLimits
) -> BestWinView:
    game = daily_benchmarks.compute_shortest_known_win(user, day, ranked_game, cancellation)
    length = pluralize(game.history.count_moves_by(BLACK), "move")
    return BestWinView(game, f"The best known win on {day} takes {length}, by {game.get_player_name(BLACK)}.")


class MemberRow(NamedTuple):
    """A row of the standings or the member list. `cells` are in the order of the table's columns."""

    id: int
    name: str
    cells: tuple[str, ...]


class MemberTableView(NamedTuple):
    rows: list[MemberRow]
    message: str


def build_standings_view(user: UserSession, variant: Variant, is_monthly: bool) -> MemberTableView:
    """Return the club standings of `variant`, with cells for rank, name, rating, points and game count.

    The standings cover the current month if `is_monthly` is true, and otherwise all time.
    """
    standings = membership.get_standings(user, variant, daily.get_current_month() if is_monthly else None)
    rows = [
        MemberRow(
            row.player,
            row.name,
            (str(row.rank), row.name, membership.format_rating(row), f"{row.points:g}", str(row.games)),
        )
        for row in standings
    ]
    own_rank = next((row.rank for row in standings if row.player == user.player.id), None)
    advice = (
        f"Your rank is {own_rank} of {len(rows)}. A rating with ? rests on few games."
        if own_rank
        else "Finish a rated game against a member to be listed here."
    )
    return MemberTableView(rows, f"{variant.title}, {'this month' if is_monthly else 'all time'}. {advice}")


def format_standings(user: UserSession, month: str | None) -> list[str]:
    """Return the club standings of all variants as lines of text, for `month`, or for all time if `month` is None."""
    return membership.format_standings(membership.list_standings_of_all_variants(user, month))


def build_member_list_view(user: UserSession, sorts_by_last_seen: bool = False) -> MemberTableView:
    """Return a table of all members, with cells for the name and the time last seen.

    If `sorts_by_last_seen` is true, connected members come first, followed by the most recently seen.
    """
    members = membership.list_members(user)
    if sorts_by_last_seen:
        members.sort(key=lambda member: (member.is_connected, member.last_seen), reverse=True)
    rows = [
        MemberRow(member.id, member.name, (member.name, membership.format_last_seen_date(member))) for member in members
    ]
    return MemberTableView(rows, "A member who is away can be offered a slow game, at days a move.")


class MemberPreview(NamedTuple):
    """The view model of a club member's latest live game.

    `position` is the game's board position. `description` names the players, and gives the user's head-to-head score
    against the member.
    """

    position: Position | None
    description: str


# A field's annotation would load these lazy modules at import, whereas an alias is evaluated on demand.
type _TournamentResults = list[tuple[tournament.TournamentSummary, str]]
type _GameEntries = list[saved_games.GameEntry]


class MemberView(NamedTuple):
    """A member's public profile."""

    can_challenge: bool
    head_to_head: str
    ratings: dict[str, str]
    """The rating and rank by variant title."""
    tournament_results: _TournamentResults
    games: _GameEntries


def build_member_preview(user: UserSession, member_id: int) -> MemberPreview:
    game = next(
        (stored_game.game for stored_game in membership.list_recent_live_games_of_member(user, member_id, 1)), None
    )
    sentences = [f"Latest game: {messages.format_participants_label(game)}."] if game else []
    if member_id != user.player.id:
        sentences.append(f"Your score: {membership.format_head_to_head_results(user, member_id)}.")
    return MemberPreview(game.history.position if game else None, " ".join(sentences))


def build_member_view(user: UserSession, member_id: int) -> MemberView:
    return MemberView(
        member_id != user.player.id,
        membership.format_head_to_head_results(user, member_id),
        {
            VARIANTS[row.game].title: f"{membership.format_rating(row)}, rank {row.rank}"
            for row in membership.list_member_rankings(user, member_id)
        },
        tournament.list_member_tournament_results(user, member_id),
        [
            saved_games.build_game_entry(user, game)
            for game in membership.list_recent_live_games_of_member(user, member_id)
        ],
    )


def format_member_profile(user: UserSession, name: str) -> list[str]:
    """Return the profile of the member `name` as lines of text. Raise `LoaError` if there is no such member."""
    member = membership.get_player_by_name(user, name)
    view = build_member_view(user, member.id)
    return [
        *membership.format_standings(membership.list_member_rankings(user, member.id)),
        *(f"{summary.name}: {rank_text}." for summary, rank_text in view.tournament_results),
        f"Your score against {member.name}: {view.head_to_head}.",
        *(entry.line for entry in view.games),
    ]
