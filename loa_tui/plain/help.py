"""Plain-mode help. The text is split into topics, because a screen reader takes minutes to read the whole text."""

import difflib
from collections.abc import Iterator

from loa_tui.rules import LoaError, Variant
from loa_tui.text import join_words, quote_input

# Maps example commands to their description.
type _Topic = dict[tuple[str, ...], str]
_BASIC_TOPIC: _Topic = {
    ("board", "moves"): "the position, and every legal move",
    ("pieces", "row 4"): "where each side's pieces are; who stands on a row",
    ("hint", "undo"): "suggests a move; takes yours back. Either makes the game unrated",
    ("resign", "new"): "gives up; starts another game",
    ("rules", "tutorial"): "how to play",
    ("repeat",): "says the last answer again",
    ("quit",): "leaves. The game is saved after every move",
}
_TOPICS: dict[str, _Topic] = {
    "position": {
        ("groups", "score"): "each side's groups, and its number of pieces",
        ("column c",): "who stands there",
        ("diagonal b3",): "who stands on the two through that square",
        ("moves b1",): "that piece's line counts and moves, or what a disc there would flip",
        ("last", "list"): "the last move, or all of them",
        ("opening", "transcript"): "in Reversi, the opening's name, and the moves run together",
    },
    "game": {
        ("redo", "draw"): "plays an undone move again; offers or accepts a draw",
        ("warn",): "turns warnings of a threat to join on or off",
        ("book",): "the opening book's moves, which count as a hint",
        ("coach",): "calls or dismisses the coach, which says what is under attack, and asks before a blunder",
        ("clock", "abort"): "the time left; drops a game until each side has moved",
    },
    "new": {
        ("new",): "a new game. Add any of loa, scrambled, reversi, rollover; auto, 1 to 20, easy, medium, hard,\n"
        "expert, two; black, white; a clock such as 5+3, or no-clock; random-opening or usual-start; coach or\n"
        "no-coach; mover-wins or both-draw, for a move that joins both sides. What you leave out stays as it is",
        ("next",): "after a game, plays the level that suits you",
        ("daily", "scores", "best"): "the Daily, its leaderboard, and its best known win. Add a date for another day",
    },
    "learn": {
        ("lessons", "lesson walls"): "lists the course, or takes a lesson",
        (
            "tutorial reversi",
            "puzzle",
            "puzzle reversi",
            "puzzle walls",
            "puzzle 2",
        ): "another game's rules, and puzzles",
        ("review",): "goes over a finished game",
        ("why 12", "play 12", "retry"): "then gives a move's lines, plays on from it, or sets your mistakes again",
        ("mistakes",): "those that are due to be tried again",
        ("drills", "drill tiger white"): "lists the openings to practise, or drills one as a side",
        ("study",): "opens this game on the analysis board, which counts as help",
        ("study puzzle",): "opens the puzzle that you have just solved there",
        ("studies", "study 3"): "lists yours, or opens one",
    },
    "you": {
        ("stats", "levels"): "your record, and the computer's levels",
        ("games",): "your latest games",
        ("resume 12", "delete 12"): "goes back into game 12, or deletes it for good",
        ("settings", "set warn on", "set experience club"): "lists them, or changes one",
    },
}
_CLUB_TOPIC: _Topic = {
    ("who", "members", "offers", "tables"): "who is here, who belongs, what is on offer, and the games being played",
    ("challenge ann", "challenge anyone"): "offers a game. Add a game, a clock such as 5+3 or 3d, black or white,\n"
    "and casual. A member who is away can be offered a clock of days",
    ("accept", "decline"): "answers the latest offer. Add a name or an offer's number for another",
    ("withdraw",): "takes back your offer of a game, a draw, a takeback or a rematch",
    ("invite", "qr"): "a link for a friend to open in a browser, and its QR code. Add the same words as to challenge",
    ("invitations", "uninvite"): "lists your links, or takes the latest back",
    ("watch 12",): "follows game 12",
    ("standings", "standings month", "member ann"): "the ratings, this month's points, and one member's games.\n"
    "Add a month such as 2026-03 for its standings",
    ("tournaments", "table 3", "pairings 3"): "lists them, or gives one's standings, or its games",
    ("join 3", "leave 3"): "enters a tournament, or withdraws. Your games open by themselves",
    (
        "organise swiss",
        "start 3",
        "cancel 3",
    ): "makes a swiss, a round-robin or an arena, and starts or cancels it. Add\n"
    "a game, a clock and casual, and last, in 10 for a start in ten minutes",
    ("takeback",): "asks for one, or agrees, in a casual game",
    ("claim", "rematch", "say good game"): "claims a game that was left; plays again; says a set phrase",
    ("keys", "unlink 2"): "lists yours, or removes one",
    ("link",): "a code for another device, where link and the code joins it",
}
_MOVE_EXAMPLES = {"reversi": "f5", "rollover": "f5, or for a magic row or column f5=R or f5=C"}
_ALL = "all"
# Minimum difflib ratio. A four-letter command with two transposed letters still matches.
_MIN_SIMILARITY = 0.75


def _get_help_topics(is_remote: bool) -> dict[str, _Topic]:
    return _TOPICS | {"club": _CLUB_TOPIC} if is_remote else _TOPICS


def _format_help_topic(topic: _Topic) -> Iterator[str]:
    return (f"{', '.join(usages)}: {description}." for usages, description in topic.items())


def list_example_commands(is_remote: bool) -> list[str]:
    """Return every example command in the help, including the club commands if `is_remote`."""
    return [
        usage for topic in (_BASIC_TOPIC, *_get_help_topics(is_remote).values()) for group in topic for usage in group
    ]


def format_help(args: list[str], variant: Variant, is_remote: bool) -> list[str]:
    """Return the output lines of the `help` command. Raise `LoaError` if `args` names no topic or command.

    `args` is empty, or starts with a topic, `all` or a command. `variant` selects the example move. If `is_remote` is
    true, the server-only commands are included.
    """
    topics = _get_help_topics(is_remote)
    basic_lines = [
        f"Type a move, such as {_MOVE_EXAMPLES.get(variant.key, 'b1-b3')}.",
        *_format_help_topic(_BASIC_TOPIC),
    ]
    topic_hint = f"type help and one of {join_words([*topics, _ALL], 'or')}"
    if not args:
        return [*basic_lines, f"For more, {topic_hint}."]
    query = args[0]
    if query == _ALL:
        return [*basic_lines, *(line for topic in topics.values() for line in _format_help_topic(topic))]
    if query in topics:
        return list(_format_help_topic(topics[query]))
    entries = (entry for topic in (_BASIC_TOPIC, *topics.values()) for entry in topic.items())
    if matches := {
        group: description for group, description in entries if any(usage.split()[0] == query for usage in group)
    }:
        return list(_format_help_topic(matches))
    raise LoaError(f"there is no help on {quote_input(query)}; {topic_hint}")


def raise_if_command_misspelled(command: str, is_remote: bool) -> None:
    """Raise `LoaError` with a suggestion if `command` is unknown but similar to a known command.

    The server-only commands count as known if `is_remote` is true.
    """
    commands = {"help", *(usage.split()[0] for usage in list_example_commands(is_remote))}
    if command not in commands and (close_matches := difflib.get_close_matches(command, commands, 1, _MIN_SIMILARITY)):
        raise LoaError(f"that is not a move or a command; did you mean {close_matches[0]}?")
