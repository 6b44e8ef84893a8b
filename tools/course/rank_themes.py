"""Review games between people, and rank the themes of their mistakes by the win probability that they lose."""

import argparse
from collections import Counter, defaultdict
from functools import partial
from multiprocessing import Pool

from tqdm import tqdm

from loa_tui.analysis import judgment
from loa_tui.engine.analyzer import PositionAnalyzer
from loa_tui.rules import Game
from tools.review import reference

HASH_KILOBYTES = 512


def list_theme_losses(game: Game, node_limit: int) -> list[tuple[str, float]]:
    """Return the theme and the loss of each marked move of `game`, from `node_limit` nodes in each position."""
    history, analyzer = game.history, PositionAnalyzer(game.history.start, node_limit, hash_kilobytes=HASH_KILOBYTES)
    reply_analysis, losses = None if history.outcome else analyzer.analyze_position(history), []
    for ply in reversed(range(len(history.moves))):
        analysis = analyzer.analyze_position(history.get_prefix(ply))
        assessment = judgment.assess_move(history.get_prefix(ply), history.moves[ply], analysis, reply_analysis)
        if assessment.judgment:
            losses.append((assessment.explanation.theme or "none", assessment.loss))
        reply_analysis = analysis
    return losses


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=reference.GAME_PATHS)
    parser.add_argument("--games", type=int, default=10_000, help="the maximum number of games")
    parser.add_argument("--nodes", type=int, default=2000, help="the node limit in each position")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args(argv)
    if not (path := reference.GAME_PATHS[args.game]).exists():
        parser.error(f"{path} does not exist")
    games = reference.sample_games(args.game, args.games, seed=1)
    total_losses, move_counts = defaultdict[str, float](float), Counter[str]()
    with Pool(args.jobs) as pool:
        results = pool.imap_unordered(partial(list_theme_losses, node_limit=args.nodes), games)
        for losses in tqdm(results, total=len(games), disable=None):
            for theme, loss in losses:
                total_losses[theme] += loss
                move_counts[theme] += 1
    print(f"{len(games)} games, {move_counts.total()} marked moves")
    for theme, loss in sorted(total_losses.items(), key=lambda item: -item[1]):
        print(f"{theme:14}{loss / sum(total_losses.values()):6.1%} of the loss, in {move_counts[theme]} moves")


if __name__ == "__main__":
    main()
