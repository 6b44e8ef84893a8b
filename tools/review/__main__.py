"""Measure a review's marks and explanations, and the coach's warnings. Exit with status 1 if a target is missed."""

import argparse
import sys
from multiprocessing import Pool
from pathlib import Path

from tools.review import check_coach, check_explanations, check_marks, fit_scale, print_comments, reference
from tools.review.seeded_games import FAMILIES


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    explanations = commands.add_parser("explanations", help="verify every explanation against the rules")
    explanations.add_argument("--faults", type=int, default=2000, help="minimum number of bad moves per family")
    coach = commands.add_parser("coach", help="compare the coach's warnings with completed reviews")
    coach.add_argument("--games", type=int, default=36, help="number of games per family")
    comments = commands.add_parser("comments", help="print each comment with its board")
    comments.add_argument("--games", type=int, default=20, help="number of games")
    comments.add_argument("--seed", type=int, default=0, help="seed of the first game")
    marks = commands.add_parser("marks", help="compare reviews of people's games with a search of a second a position")
    marks.add_argument("--game", choices=reference.GAME_PATHS, default="loa", help="the variant")
    marks.add_argument("--games", type=int, default=16, help="number of games")
    marks.add_argument("--seed", type=int, default=0, help="seed of the sample of games")
    marks.add_argument("--floor", action="store_true", help="also compare the reference with a perturbed copy")
    marks.add_argument("--cache", type=Path, default=Path("build/review-reference"), help="directory of the reference")
    scale = commands.add_parser("scale", help="fit the scale that converts scores to win probabilities")
    scale.add_argument("--family", choices=FAMILIES, default="loa", help="the game family")
    scale.add_argument("--games", type=int, default=400, help="number of games")
    for command in (explanations, coach, comments, marks, scale):
        command.add_argument("--jobs", type=int, default=1, help="worker processes; more than 1 distorts latencies")
    return parser


def main(argv: list[str] | None = None) -> int:
    args = (parser := build_parser()).parse_args(argv)
    if args.command == "marks" and not (path := reference.GAME_PATHS[args.game]).exists():
        parser.error(f"{path} does not exist")
    with Pool(args.jobs) as pool:
        if args.command == "comments":
            print_comments.print_comments(pool, range(args.seed, args.seed + args.games))
            return 0
        if args.command == "scale":
            fit_scale.report_score_scale(pool, args.family, args.games)
            return 0
        if args.command == "marks":
            games = reference.sample_games(args.game, args.games, args.seed)
            results = [check_marks.report_mark_agreement(pool, games, args.floor, args.cache)]
        elif args.command == "coach":
            results = [check_coach.report_warning_rates(pool, family, args.games) for family in FAMILIES]
        else:
            results = [check_explanations.report_explanation_accuracy(pool, family, args.faults) for family in FAMILIES]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
