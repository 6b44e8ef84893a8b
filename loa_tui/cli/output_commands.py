"""Handlers for the non-interactive commands. Each takes the parsed arguments and returns an exit status."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
lazy import json

from loa_tui.rules import VARIANTS, Game, History, LoaError, Variant, daily
from loa_tui.rules.game_tree import GameTree
from loa_tui.rules.levels import format_level_title, get_level_ratings
from loa_tui.rules.opening_names import find_opening_name
from loa_tui.rules.variants import LOA
from loa_tui.text import pluralize, strip_control_chars
lazy from loa_tui import command_output, records
lazy from loa_tui.analysis import loading, openings, recurring_mistakes, reports, review
lazy from loa_tui.analysis.study.study import Study, list_studies
lazy from loa_tui.command_output import (
    ErrorReporter,
    print_games,
    print_json,
    print_lines,
    print_record,
    print_records,
    print_text,
    print_warning,
)
lazy from loa_tui.engine.kernel.limits import SearchLimits
lazy from loa_tui.game import messages, saved_games
lazy from loa_tui.game.saved_games import build_game_tree
lazy from loa_tui.presenters import course, profile
lazy from loa_tui.profile import statistics
lazy from loa_tui.session import processes
lazy from loa_tui.session.fair_play import OpenRankedAttemptDays
lazy from loa_tui.session.user_session import UserSession
lazy from loa_tui.tui.graphics.export import export_image


@contextmanager
def _open_read_only_session() -> Iterator[UserSession]:
    with processes.exit_on_termination_signal(), closing(UserSession.open_read_only()) as user:
        yield user


def print_saved_games(args: argparse.Namespace) -> int:
    """Run `loa games`: print the user's saved games, as JSON if `args.json`."""
    with _open_read_only_session() as user:
        return print_games(user, args.json)


def print_daily_leaderboard(args: argparse.Namespace) -> int:
    """Run `loa scores`: print the daily challenge leaderboard for `args.date` (default: today)."""
    daily.check_day_not_in_future(day := args.date or daily.get_today())
    with _open_read_only_session() as user:
        if args.json:
            standings = statistics.get_daily_leaderboard(user, day)
            print_json({"rank": row.rank, "name": row.name, "score": row.score} for row in standings)
        else:
            print_lines(profile.format_leaderboard(user, day))
    return 0


def print_level_ratings(args: argparse.Namespace) -> int:
    """Run `loa levels`: print the rating of each engine level for the variant `args.game`."""
    variant = VARIANTS[args.game]
    level_ratings = get_level_ratings(variant).items()
    if args.json:
        print_json({"level": level, "rating": rating} for level, rating in level_ratings)
    else:
        print_text(
            f"{variant.title}\n"
            + "".join(f"  {format_level_title(level):<9}{rating:>5}\n" for level, rating in level_ratings)
        )
    return 0


def print_course(args: argparse.Namespace) -> int:
    """Run `loa lessons`: print the lessons for `args.game` (default: all) with the user's progress."""
    with _open_read_only_session() as user:
        if args.json:
            print_json(course.list_lesson_json_objects(user, VARIANTS.get(args.game)))
        else:
            print_lines(course.format_course(user, VARIANTS.get(args.game)))
    return 0


def print_statistics(args: argparse.Namespace) -> int:
    """Run `loa stats`: print the user's ratings and results, as JSON if `args.json`."""
    with _open_read_only_session() as user:
        player_stats = statistics.get_player_stats(user)
    lines = (
        [json.dumps(statistics.build_stats_json(player_stats))] if args.json else statistics.format_stats(player_stats)
    )
    print_lines(lines)
    return 0


def export_record(args: argparse.Namespace) -> int:
    """Run `loa export`: print the saved game or study `args.id` (default: the latest) in the format `args.to`."""
    format_name = records.resolve_output_format(args.to, args.no_passes)
    with _open_read_only_session() as user:
        if args.study:
            latest_id = next((row.id for row in list_studies(user)), None)
            if not (study_id := args.id or latest_id):
                raise LoaError("there is no study yet; begin one with `loa study`")
            tree = Study.from_id(user, study_id).tree
        else:
            tree = build_game_tree(saved_games.get_game(user, args.id))
    print_record(tree, format_name)
    return 0


def convert_records(args: argparse.Namespace) -> int:
    """Run `loa convert`: print the games of `args.file` in the format `args.to`, reporting invalid ones on stderr."""
    variant, format_name = VARIANTS.get(args.game), records.resolve_output_format(args.to, args.no_passes)
    text, errors = records.load_record(args.file), ErrorReporter()

    def iter_valid_games() -> Iterator[tuple[int, GameTree]]:
        for game_number, tree_or_error in enumerate(records.read_trees(text, variant, OpenRankedAttemptDays()), 1):
            if isinstance(tree_or_error, GameTree):
                for warning in tree_or_error.warnings:
                    print_warning(f"game {game_number}: {warning}")
                yield game_number, tree_or_error
            else:
                errors.report_error(tree_or_error)

    return print_records(iter_valid_games(), format_name, errors)


def analyze_games(args: argparse.Namespace) -> int:
    """Run `loa analyse`: print a review of each game in `args.source`, and return the exit status.

    If an unfinished game of the user contains an analyzed position, set that game's `assisted` flag (engine help was
    used). Nothing else is written to the database.
    """
    errors = ErrorReporter()
    with processes.exit_on_termination_signal(), closing(UserSession.open_read_only_with_fallback()) as user:
        loaded_games = loading.load_games_for_review(user, args.source, VARIANTS.get(args.game))
        for error in loaded_games.problems:
            errors.report_error(error)
        reviews = _generate_completed_reviews(user, loaded_games.games, errors, args.seconds)
        if args.to == "json":
            print_json(map(reports.as_json, reviews))
        else:
            for index, game_review in enumerate(reviews):
                text = (
                    reports.as_pgn(game_review)
                    if args.to == "pgn"
                    else reports.as_text(game_review, _find_recurring_mistake(game_review))
                )
                print_text("\n".join(map(strip_control_chars, (f"\n{text}" if index else text).split("\n"))))
    return errors.exit_status


def print_opening(args: argparse.Namespace) -> int:
    """Run `loa opening`: print the opening name and the opening book moves for the position after `args.moves`.

    The book moves are omitted if the fair-play rules forbid analysis of the position, for example during the user's
    game.
    """
    errors, moves = ErrorReporter(), []
    with processes.exit_on_termination_signal(), closing(UserSession.open_read_only_with_fallback()) as user:
        history = _parse_single_game(" ".join(args.moves), VARIANTS.get(args.game), user).history
        try:
            moves = openings.look_up_book_moves(user, history)
            _mark_unfinished_games_assisted(user, lambda writer: writer.fair_play.check_analysis_allowed(history))
        except LoaError as error:
            errors.report_error(error)
    if args.json:
        book = [{"move": str(book_move.move), "value": book_move.value} for book_move in moves]
        print_lines([json.dumps({"name": find_opening_name(history), "book": book})])
    else:
        book_lines = [] if errors.exit_status else openings.describe_book_moves(history.position, moves)
        print_lines(filter(None, [messages.format_opening_name(history), *book_lines]))
    return errors.exit_status


def _parse_single_game(text: str, variant: Variant | None, user: UserSession) -> Game:
    if not text.strip():
        return Game(variant or LOA, History.from_moves((variant or LOA).create_position()))
    record = records.normalize_text(text)
    loaded_games = loading.load_games_from_text(record, variant, user.fair_play.list_restricted_daily_dates())
    if loaded_games.problems or len(loaded_games.games) > 1:
        raise LoaError(
            loaded_games.problems[0]
            if loaded_games.problems
            else f"that is {len(loaded_games.games):,} games; give one"
        )
    return loaded_games.games[0]


def _mark_unfinished_games_assisted(user: UserSession, check_allowed: Callable[[UserSession], object]) -> None:
    """Call `check_allowed` with a writable session if the read-only session `user` has failed writes.

    `check_allowed` is an anti-cheating check that the caller has already run with `user`. The check sets
    `Game.assisted` (engine help was used) on unfinished games that contain an analyzed position. That write fails in a
    read-only session, so it is repeated here.
    """
    if user.retry_queue.pending_descriptions:
        with closing(UserSession.open_local()) as writer:
            check_allowed(writer)


def _generate_completed_reviews(
    user: UserSession, games: list[Game], errors: ErrorReporter, seconds: float | None
) -> Iterator[review.Review]:
    for game_number, game in enumerate(games, 1):
        try:
            game_review = review.Review(user, game, seconds)
            _mark_unfinished_games_assisted(user, partial(saved_games.check_review_allowed, game=game))
        except LoaError as error:
            errors.report_error(f"game {game_number}: {error}")
            continue
        try:
            game_review.run_pending_stages(
                partial(_show_review_progress, game_review, f"{game_number} of {len(games)}")
            )
        finally:
            command_output.show_progress("")
        yield game_review


def _show_review_progress(game_review: review.Review, game_label: str) -> None:
    if stage := game_review.pending_stage:
        command_output.show_progress(f"{stage.value}, {game_label}: {game_review.progress:.0%}")


def _find_recurring_mistake(game_review: review.Review) -> recurring_mistakes.RecurringMistake | None:
    recent_games = recurring_mistakes.RecentGames(game_review)
    recent_games.analyze_recent_games(SearchLimits())
    return recent_games.find_recurring_mistake()


def write_diagram(args: argparse.Namespace) -> int:
    """Run `loa diagram`: write an image of the first game in `args.source` to `args.out`."""
    output_path, ply = args.out, args.ply
    with processes.exit_on_termination_signal(), closing(UserSession.open_read_only_with_fallback()) as user:
        loaded_games = loading.load_games_for_display(user, args.source, VARIANTS.get(args.game))
    # Only the first game is drawn, so the error about the game-count limit does not apply.
    errors = loaded_games.problems[1:] if loaded_games.exceeds_limit else loaded_games.problems
    for message in errors:
        print_warning(message)
    if len(loaded_games.trees) > 1:
        game_count = f"{'more than ' if loaded_games.exceeds_limit else ''}{len(loaded_games.trees):,}"
        print_warning(f"the record has {game_count} {'readable ' if errors else ''}games, and the first is drawn")
    history = loaded_games.games[0].history
    if ply is not None and ply > len(history.moves):
        raise LoaError(f"the game has only {pluralize(len(history.moves), 'move')}")
    image_bytes = export_image(
        output_path, history if ply is None else history.get_prefix(ply), user.settings.theme, args.numbers
    )
    try:
        Path(output_path).expanduser().write_bytes(image_bytes)
    except OSError as error:
        raise LoaError(f"can't write {output_path}: {error.strerror}") from None
    print_lines([f"Wrote {output_path}."])
    return int(bool(errors))
