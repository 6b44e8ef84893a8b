"""Command-line entry point."""

import os
import sys
from collections.abc import Sequence

from loa_tui.cli import arguments
from loa_tui.rules import LoaError
from loa_tui.text import strip_control_chars


def _redirect_closed_streams_to_null() -> None:
    """Open the null device in place of each of stdin, stdout and stderr that is closed.

    They are opened in that order, so that they get file descriptors 0, 1 and 2. Otherwise the next file that the
    program opens would get one of those descriptors.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, stream := open(os.devnull, mode))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`) and return its exit status.

    If the command fails, print a one-line error message on stderr.
    """
    has_output = sys.stdout is not None
    _redirect_closed_streams_to_null()
    args = arguments.parse_args(sys.argv[1:] if argv is None else argv)
    try:
        if not (has_output or "allows_closed_stdout" in args):
            raise LoaError("standard output is closed")
        status = int(args.run(args))
        sys.stdout.flush()
    except LoaError as error:
        print(f"loa: {strip_control_chars(getattr(error, 'message_with_path', str(error)))}", file=sys.stderr)
        return 1
    except MemoryError:
        print("loa: there is not enough memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # Python flushes stdout again at exit, which would report the error a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print(f"loa: {strip_control_chars(str(error))}", file=sys.stderr)
        return 1
    return status
