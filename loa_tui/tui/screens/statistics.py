"""The player statistics screen and the daily challenge leaderboard screen."""

from datetime import date, timedelta
from functools import cached_property, partial
from itertools import zip_longest
from typing import override

from textual.content import Content

from loa_tui.analysis.study.study import Study
from loa_tui.presenters import navigation, profile
from loa_tui.presenters.profile import StatisticsView, VariantStatsView
from loa_tui.rules import VARIANTS, daily, levels
from loa_tui.rules.loa import MAX_SCORE, WIN_SCORE
from loa_tui.text import pluralize
from loa_tui.tui.base_screen import BaseScreen
from loa_tui.tui.keys import KeyBinding, build_left_right_key_actions
from loa_tui.tui.screens.study import StudyScreen
from loa_tui.tui.text import (
    fit_text_to_width,
    format_heading,
    format_muted_text,
    format_titled_divider,
    format_value_selector,
    join_lines,
    join_paragraphs,
    style_text,
)
from loa_tui.tui.widgets.charts import render_bar_chart, render_line_chart, render_meter
from loa_tui.tui.widgets.preview import TextView

_MIN_WIDTH = 10
_GAP = 3
_MIN_COLUMN_WIDTH = 35
# Height of the text outside the charts, and the height limits of the upper charts, in rows.
_NON_CHART_HEIGHT = 20
_MIN_CHART_HEIGHT, _MAX_CHART_HEIGHT = 4, 14
_DAY_WIDTH, _DAY_GAP = 3, 1
# Keeps the bar of a very low score visible.
_MIN_BAR_FRACTION = 0.07
# Prevents a small rating change from filling the y-axis.
_MIN_RATING_RANGE = 200
_LABELLED_LEVELS = (1, 5, 10, 15, 20)


class StatisticsScreen(BaseScreen):
    """Statistics for one variant in four sections, arranged in a 2x2 grid if the window is wide enough."""

    def __init__(self) -> None:
        super().__init__()
        self.body = self._text_view = TextView(wide=True)
        self._text_view.resize_callback = self.update_view
        self._variant_index: int | None = None

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        return [KeyBinding(build_left_right_key_actions(self._cycle_variant), "game", "another game", name="←→")]

    @cached_property
    def _player_stats(self) -> StatisticsView:
        """User's statistics, cached because computing them scans all of the user's games."""
        return profile.build_statistics_view(self.user)

    @override
    def update_view(self) -> None:
        self.show_title("Record")
        player_stats = self._player_stats
        if self._variant_index is None:
            self._variant_index = next(
                (index for index, stats in enumerate(player_stats.variants) if stats.has_played), 0
            )
        stats, available_width = player_stats.variants[self._variant_index], max(self._text_view.text_width, _MIN_WIDTH)
        has_two_columns = available_width >= 2 * _MIN_COLUMN_WIDTH + _GAP
        width = (available_width - _GAP) // 2 if has_two_columns else available_width
        height = (
            min(max(self.app.size.height - _NON_CHART_HEIGHT, _MIN_CHART_HEIGHT), _MAX_CHART_HEIGHT)
            if has_two_columns
            else _MIN_CHART_HEIGHT
        )
        sections = [
            _render_rating_section(stats, width, height),
            _render_beaten_engine_levels_section(stats, width, height),
            _render_results_section(stats, width),
        ]
        sections.append(
            self._render_daily_section(player_stats, width, max(height // 2, 2))
            + _render_puzzles_section(player_stats, width)
        )
        if has_two_columns:
            sections = [
                _join_columns_side_by_side(sections[0], sections[1], width),
                _join_columns_side_by_side(sections[2], sections[3], width),
            ]
        self._text_view.set_content(
            join_paragraphs(format_value_selector(stats.variant.title), *(join_lines(*section) for section in sections))
        )

    def _cycle_variant(self, step: int) -> None:
        self._variant_index = ((self._variant_index or 0) + step) % len(VARIANTS)
        self.update_view()

    def _render_daily_section(self, player_stats: StatisticsView, width: int, height: int) -> list[Content]:
        day_count = max((width + _DAY_GAP) // (_DAY_WIDTH + _DAY_GAP), 1)
        scores, title = (
            profile.list_daily_scores(self.user, day_count),
            format_titled_divider(player_stats.daily_title, width),
        )
        if all(score is None for score in scores.values()):
            return [
                title,
                *format_muted_text("One game a day, the same for everyone. It is on the home screen.").wrap(width),
            ]
        heights = [0 if score is None else max(score / MAX_SCORE, _MIN_BAR_FRACTION) for score in scores.values()]
        styles = ["$accent" if (score or 0) >= WIN_SCORE else "$faint" for score in scores.values()]
        return [
            title,
            *render_bar_chart(heights, styles, height, _DAY_WIDTH, _DAY_GAP),
            Content(" ".join(f"{'·' if score is None else score:^3}" for score in scores.values())),
            format_muted_text(" ".join(f"{day:%a}" for day in scores)),
        ]


def _join_columns_side_by_side(left: list[Content], right: list[Content], width: int) -> list[Content]:
    pairs = zip_longest(left, right, fillvalue=Content())
    return [
        Content.assemble(fit_text_to_width(left_line, width), " " * _GAP, right_line) for left_line, right_line in pairs
    ]


def _render_rating_section(stats: VariantStatsView, width: int, height: int) -> list[Content]:
    title = format_titled_divider("Rating", width)
    if not stats.rating:
        return [
            title,
            format_heading("No rated game yet"),
            Content(),
            *format_muted_text(stats.rating_note).wrap(width),
        ]
    summary = Content.assemble(format_heading(stats.rating), format_muted_text(f" {stats.rating_note}"))
    return [title, summary, *render_line_chart(stats.rating_history, width, height + 1, _MIN_RATING_RANGE)]


def _render_beaten_engine_levels_section(stats: VariantStatsView, width: int, height: int) -> list[Content]:
    """Return the lines of a bar chart with one bar per numbered engine difficulty level.

    The bars up to `stats.highest_beaten_level` are highlighted. The chart is `width` columns by `height` rows.
    """
    ratings, level_count = levels.get_level_ratings(stats.variant), len(levels.NUMBERED_LEVELS)
    highest_beaten_rating = ratings[stats.highest_beaten_level] if stats.highest_beaten_level else float("-inf")
    # Map each column to a level, so that the chart fills any width.
    columns = [levels.NUMBERED_LEVELS[column * level_count // width] for column in range(width)]
    styles = ["$accent" if ratings[level] <= highest_beaten_rating else "$faint" for level in columns]
    axis = [" "] * width
    for level_number in _LABELLED_LEVELS:
        start = min((level_number - 1) * width // level_count, width - len(str(level_number)))
        axis[start : start + len(str(level_number))] = str(level_number)
    chart = render_bar_chart([int(level) / level_count for level in columns], styles, height)
    return [
        format_titled_divider("Levels", width),
        Content.assemble(format_heading(stats.recommended_level), " suits you."),
        *_add_chart_caption(chart, stats.beaten_caption),
        format_muted_text("".join(axis)),
    ]


def _add_chart_caption(chart: list[Content], caption: str) -> list[Content]:
    """Return `chart` with `caption` in its empty top-left corner."""
    return [format_muted_text(caption) + chart[0][len(caption) :], *chart[1:]]


def _render_results_section(stats: VariantStatsView, width: int) -> list[Content]:
    if not stats.results:
        return [
            format_titled_divider("Results", width),
            *format_muted_text(f"Finish a game of {stats.variant.title}, and it shows here.").wrap(width),
        ]
    rows = [format_titled_divider("Results", width), format_muted_text(f"{'':<10}  Won Drew Lost Best")]
    if total := stats.total:
        rows.append(style_text(f"{total.opponent:<10}" + "".join(f"{count:>5}" for count in total.counts), "bold"))
    for opponent, counts, best_score in stats.results:
        cells = (*counts, "-" if best_score is None else best_score)
        rows.append(format_muted_text(f"{opponent:<10}") + "".join(f"{cell:>5}" for cell in cells))
    return rows


def _render_puzzles_section(player_stats: StatisticsView, width: int) -> list[Content]:
    title = format_titled_divider(player_stats.puzzle_title, width)
    return [Content(), title, render_meter(player_stats.solved_puzzle_fraction, width)]


_MAX_ROW_COUNT = 100
_TEXT_COLUMNS_WIDTH = 34
_NAME_WIDTH = 18
_DESCRIPTION = "Everyone plays Black against the same replies. A win scores 100, and more the quicker it is."


class LeaderboardScreen(BaseScreen):
    def __init__(self, day: date | None = None) -> None:
        super().__init__()
        self.body = self._text_view = TextView(wide=True, preview=True)
        self._text_view.resize_callback = self.update_view
        self.day = day or daily.get_today()
        self._benchmark_scores: dict[date, dict[str, int]] = {}

    @override
    def get_screen_bindings(self) -> list[KeyBinding]:
        can_view_shortest_win = profile.can_view_shortest_win(self.user, self.day)
        return [
            KeyBinding(build_left_right_key_actions(self._shift_leaderboard_date), "day", "another day", name="←→"),
            KeyBinding({"enter": self._open_daily_game}, "play this day", "play this day"),
            KeyBinding(
                {"t": partial(show_best_daily_win, self, self.day)},
                "best win",
                "the best known win",
                enabled=can_view_shortest_win,
            ),
        ]

    @override
    def update_view(self) -> None:
        is_today = self.day == daily.get_today()
        self.show_title("Leaderboard")
        self._text_view.set_preview(None, _DESCRIPTION)
        if self.day not in self._benchmark_scores and not self.background_worker.is_busy:
            self.background_worker.run_task(
                partial(profile.list_benchmark_scores, self.user, self.day), self._on_engine_scores_loaded
            )
        view, rows = profile.build_leaderboard_view(self.user, self.day, _MAX_ROW_COUNT), []
        for rank, name, score, is_own in view.entries:
            marker, style = ("▸", "bold $accent") if is_own else (" ", "")
            rows.append((score, self._format_score_row(f"{marker} {rank:>4}", name, score, style)))
        for level, score in self._benchmark_scores.get(self.day, {}).items():
            rows.append(
                (score, self._format_score_row("", f"{levels.format_level_title(level)}, computer", score, "$muted"))
            )
        if view.entries:
            advice = f"{pluralize(view.player_count, 'player')}. Computers play the same game, and are not ranked."
        else:
            advice = "Press Enter to be the first." if is_today else "Press Enter to play it as practice."
        footer = " ".join(filter(None, (view.note, advice)))
        day_selector = format_value_selector(f"The Daily, {self.day}{' (today)' if is_today else ''}")
        header = format_muted_text(f"  {'Rank':>4}  {'Player':<{_NAME_WIDTH}} Score")
        self._text_view.set_content(
            join_lines(
                day_selector,
                "",
                header,
                *(row for _, row in sorted(rows, key=lambda row: -row[0])),
                "",
                format_muted_text(footer),
            )
        )

    def _format_score_row(self, rank: str, name: str, score: int, style: str) -> Content:
        max_bar_width = max(self._text_view.text_width - _TEXT_COLUMNS_WIDTH, 0)
        text = style_text(f"{rank:>6}  {fit_text_to_width(name, _NAME_WIDTH).plain} {score:>5}  ", style)
        return text + style_text(
            ("━" if rank else "─") * (score * max_bar_width // MAX_SCORE), style if rank else "$faint"
        )

    def _on_engine_scores_loaded(self, scores: dict[str, int]) -> None:
        self._benchmark_scores[self.day] = scores
        self.update_view()

    def _shift_leaderboard_date(self, step: int) -> None:
        day = max(self.day, date.min + timedelta(1)) + timedelta(step)
        daily.check_day_not_in_future(day)
        self.day = day
        self.background_worker.cancel_task()
        self.show_message("")
        self.update_view()

    def _open_daily_game(self) -> None:
        self.app_base.open_game(navigation.open_daily(self.user, self.day))


def show_best_daily_win(screen: BaseScreen, day: date) -> None:
    """Search in a worker thread for the shortest known win in the daily challenge of `day`.

    Then open the winning game in an analysis screen on top of `screen`.
    """

    def open_study(win: profile.BestWinView) -> None:
        screen.show_message("")
        if screen.is_active:
            introduction = f"{win.summary} Step through it with →."
            screen.app.push_screen(StudyScreen(Study.from_game(screen.user, win.game), introduction=introduction))

    task = profile.create_shortest_win_task(screen.user, day)
    screen.show_message("Looking for the day's quickest win…")
    screen.background_worker.run_task(task, open_study)
