"""Player statistics: ratings, engine levels defeated, game results, daily challenge scores and solved puzzles."""

from datetime import date
from typing import NamedTuple

from loa_tui.rules import daily
from loa_tui.session.user_session import UserSession
from loa_tui.storage.models import LeaderboardRow, ResultCounts
lazy from loa_tui.learning import puzzles
lazy from loa_tui.rules import VARIANTS, Variant, levels
lazy from loa_tui.rules.rating import Rating
lazy from loa_tui.text import pluralize


def get_daily_leaderboard(user: UserSession, day: date) -> list[LeaderboardRow]:
    """Return the leaderboard of the daily challenge of `day`, highest score first.

    Raise `LoaError` if `day` is in the future.
    """
    daily.check_day_not_in_future(day)
    return user.store.results.get_leaderboard(day)


def get_daily_scores(user: UserSession, max_count: int) -> dict[date, int]:
    """Return a dict from date to score for the `max_count` most recent ranked daily challenges of `user`."""
    return dict(user.store.results.list_daily_scores(user.player.id, max_count))


def get_daily_streak(user: UserSession) -> int:
    """Return the number of consecutive days on which `user` has a ranked score in the daily challenge.

    The sequence of days must end today or yesterday.
    """
    return user.store.results.compute_daily_streak_length(user.player.id)


def list_result_counts(user: UserSession) -> list[ResultCounts]:
    """Return the win, draw and loss counts of `user` for each variant and level."""
    return user.store.results.list_result_counts(user.player.id)


class VariantStats(NamedTuple):
    """A player's statistics for one variant."""

    variant: Variant
    rating: Rating
    rating_history: list[float]
    """The initial rating, followed by the rating after each rated game."""
    recommended_level: str
    """The engine level that suits the player's rating, which `--level auto` selects."""
    beaten_levels: list[str]
    """The levels beaten without assistance, weakest first."""
    result_counts: list[ResultCounts]
    """Results against each level, weakest first, followed by results against humans."""

    @property
    def result_totals(self) -> tuple[int, int, int]:
        """The total win, draw and loss counts."""
        return (
            sum(counts.wins for counts in self.result_counts),
            sum(counts.draws for counts in self.result_counts),
            sum(counts.losses for counts in self.result_counts),
        )

    @property
    def has_played(self) -> bool:
        """Whether the player has finished a game of this variant."""
        return bool(self.result_counts or self.rating.games)


class PlayerStats(NamedTuple):
    """A player's statistics for all game variants, daily challenges and puzzles."""

    name: str
    variants: list[VariantStats]
    daily_streak: int
    """Number of consecutive days with a ranked daily challenge score."""
    solved_puzzle_count: int
    puzzle_count: int


def get_player_stats(user: UserSession) -> PlayerStats:
    """Load and return the current statistics of `user`."""
    result_counts, progress, all_puzzles = (
        list_result_counts(user),
        user.get_completed_item_keys(),
        puzzles.list_puzzles(),
    )
    return PlayerStats(
        user.player.name,
        [_load_variant_stats(user, variant, result_counts) for variant in VARIANTS.values()],
        get_daily_streak(user),
        sum(puzzle.position in progress for puzzle in all_puzzles),
        len(all_puzzles),
    )


def _load_variant_stats(user: UserSession, variant: Variant, result_counts: list[ResultCounts]) -> VariantStats:
    store, player_id, ladder = user.store, user.player.id, levels.get_level_ratings(variant)
    changes, beaten_levels = (
        store.ratings.list_rating_changes(player_id, variant),
        store.results.get_beaten_engine_levels(player_id, variant),
    )
    counts_by_level = {counts.level: counts for counts in result_counts if counts.game == variant.key}
    return VariantStats(
        variant,
        user.get_rating(variant),
        [change.before for change in changes[:1]] + [change.after for change in changes],
        user.resolve_opponent_level(variant),
        [level for level in ladder if level in beaten_levels],
        [counts_by_level[level] for level in (*ladder, None) if level in counts_by_level],
    )


def build_stats_json(stats: PlayerStats) -> dict[str, object]:
    """Return `stats` as the object that `loa stats --json` prints."""
    return {
        "name": stats.name,
        "ratings": {
            variant_stats.variant.key: {
                "rating": round(variant_stats.rating.value),
                "deviation": round(variant_stats.rating.deviation),
                "games": variant_stats.rating.games,
            }
            for variant_stats in stats.variants
            if variant_stats.rating.games
        },
        "auto": {variant_stats.variant.key: variant_stats.recommended_level for variant_stats in stats.variants},
        "highest_beaten": {
            variant_stats.variant.key: variant_stats.beaten_levels[-1]
            for variant_stats in stats.variants
            if variant_stats.beaten_levels
        },
        "results": [counts._asdict() for variant_stats in stats.variants for counts in variant_stats.result_counts],
        "streak": stats.daily_streak,
        "puzzles": {"solved": stats.solved_puzzle_count, "of": stats.puzzle_count},
    }


def format_stats(stats: PlayerStats) -> list[str]:
    """Return `stats` as lines of text for `loa stats` and plain mode."""
    lines = [f"The record of {stats.name}."]
    for variant_stats in (variant_stats for variant_stats in stats.variants if variant_stats.has_played):
        wins, draws, losses = variant_stats.result_totals
        highest_beaten = (
            f" Highest beaten: {levels.format_level_name(variant_stats.beaten_levels[-1])}."
            if variant_stats.beaten_levels
            else ""
        )
        lines.append(
            f"{variant_stats.variant.title}: {format_rating(variant_stats.rating)}. "
            f"{levels.format_level_title(variant_stats.recommended_level)} suits you.{highest_beaten}"
        )
        lines.append(f"  Won {wins}, drew {draws}, lost {losses}.")
    if len(lines) == 1:
        lines.append(
            f"No finished game yet. You start at {levels.format_level_name(stats.variants[0].recommended_level)}."
        )
    lines.append(f"The Daily: a streak of {pluralize(stats.daily_streak, 'day')}.")
    return [*lines, f"Puzzles: {stats.solved_puzzle_count} of {stats.puzzle_count} solved."]


def format_rating(rating: Rating) -> str:
    """Return `rating` as text, with its uncertainty and its number of rated games."""
    if not rating.games:
        return "no rated game yet"
    uncertainty = "provisional" if rating.is_provisional else f"give or take {rating.deviation:.0f}"
    return f"rating {rating.value:.0f} ({uncertainty}), after {pluralize(rating.games, 'rated game')}"
