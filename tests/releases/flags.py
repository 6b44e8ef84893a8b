"""Listing of the CLI's flags. `python -m tests.releases.flags` prints them as the flags.json file for a release."""

import argparse
import json

from loa_tui.cli.arguments import build_parser


def list_flags(parser, command="loa"):
    """Return a dict with the default, choices and required state of each argument of `parser` and its subparsers.

    Each key is `command`, followed by any subcommand names and the argument's name.
    """
    flags = {}
    for index, action in enumerate(parser._actions):
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                flags |= list_flags(subparser, f"{command} {name}")
            continue
        for name in action.option_strings or [str(action.metavar or index)]:
            choices = list(action.choices or ())
            flags[f"{command} {name}"] = {"default": action.default, "required": action.required, "choices": choices}
    return flags


if __name__ == "__main__":
    entries = (f"{json.dumps(name)}: {json.dumps(flag)}" for name, flag in list_flags(build_parser()).items())
    print("{", ",\n".join(entries), "}", sep="\n")
