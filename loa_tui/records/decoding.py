"""Loading of record files, encoding detection and text normalization."""

import math
import os
import re
import stat
import sys
import time
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from loa_tui.records import wthor
from loa_tui.records.parsed_game import MAX_RECORD_BYTES, PIPE_TIMEOUT_SECONDS, RecordError
from loa_tui.text import quote_input

NOT_TEXT_MESSAGE = (
    "this is a binary file, or text that is cut off or in an unusual encoding; a record is text, best in UTF-8"
)
# With all encodings enabled, charset_normalizer decodes a short Windows-1252 "Hélène" as "Hélčne".
_DEFAULT_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SGF_CHARSET = re.compile(rb"(?<![A-Za-z])CA\s*+\[\s*+([\w.:-]{1,40})\s*+\]", re.IGNORECASE)
_BEFORE_SGF_GAME = re.compile(rb"(?=\(\s*+;\s*+(?:GM|FF|CA|AP)\[)")
# Programs that declare the key encoding often write its superset, the value.
_SUPERSET_ENCODINGS = {
    "shift_jis": "cp932",
    "gb2312": "gb18030",
    "euc-kr": "cp949",
    "big5": "cp950",
    "iso-8859-1": "cp1252",
}
_CANDIDATE_ENCODINGS = {name: ["utf_8", superset] for name, superset in _SUPERSET_ENCODINGS.items()} | {
    "utf-8": _DEFAULT_ENCODINGS,
    "iso-2022-jp": ["iso2022_jp"],
}


def decode_text(data: bytes) -> str:
    """Decode the record bytes `data`, detecting UTF-8, UTF-16, UTF-32 or Windows-1252.

    An SGF game that declares its character set in a CA property is decoded with that character set.
    """
    if len({match[1].lower() for match in _SGF_CHARSET.finditer(data)}) > 1:
        return "".join(map(_decode_with_declared_encoding, _BEFORE_SGF_GAME.split(data)))
    return _decode_with_declared_encoding(data)


def _decode_with_declared_encoding(data: bytes) -> str:
    declared_encoding = match[1].decode().lower() if (match := _SGF_CHARSET.search(data)) else "utf-8"
    # A file that was re-encoded as UTF-8 may still declare its old encoding.
    encodings = _CANDIDATE_ENCODINGS.get(declared_encoding, ["utf_8", declared_encoding])
    # Moves and diagrams get high chaos scores in charset_normalizer, so the threshold is disabled.
    matches = from_bytes(data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        charset_message = (
            f"the record can't be read in its character set, {quote_input(declared_encoding)}; save it as UTF-8"
        )
        raise RecordError(NOT_TEXT_MESSAGE if declared_encoding == "utf-8" else charset_message)
    return str(min(matches, key=_count_suspicious_chars))


def _count_suspicious_chars(match: CharsetMatch) -> int:
    """Return the number of non-ASCII and NUL characters in the text of `match`, a charset_normalizer result.

    The encoding with the lowest count is assumed to be correct. The library's own ranking is not used, because it is
    tuned for prose and decodes a UTF-8 "€" as "â‚¬".
    """
    text = str(match)
    return len(text) - len(text.encode("ascii", "ignore")) + text.count("\0")


_CONTROL_CHAR = re.compile(r"[\x00-\x08\x0e-\x19]")
# Terminal captures and `grep --color` output contain these ANSI escape sequences.
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;:]*[mK]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_PIPE_POLL_SECONDS = 0.01
_TOO_LARGE_MESSAGE = f"the record is larger than {MAX_RECORD_BYTES >> 20} MB, which is the limit; split it"


def load_record(name: str, allow_pipes: bool = True) -> str:
    """Return the decoded text of the file `name`, or of standard input if `name` is "-".

    If `allow_pipes` is false, named pipes and devices are rejected, so that reading a path never blocks. Raise
    `RecordError` if the file can't be read or decoded.
    """
    return decode_record(read_record_bytes(name, allow_pipes), None if name == "-" else Path(name).expanduser())


def read_record_bytes(name: str, allow_pipes: bool = True) -> bytes:
    """Return at most `MAX_RECORD_BYTES + 1` bytes from the file `name`, or from standard input if `name` is "-".

    Raise `RecordError` if the file can't be read, or if it is a pipe or a device and `allow_pipes` is false.
    """
    try:
        if name == "-":
            return sys.stdin.buffer.read(MAX_RECORD_BYTES + 1) if sys.stdin else b""
        path = Path(name).expanduser()
        mode = path.stat().st_mode
        if not (allow_pipes or stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise RecordError(f"can't read {name}: it is a pipe or a device, not a file")
        if stat.S_ISFIFO(mode) and os.name == "posix":
            return _read_named_pipe(path)
        with path.open("rb") as file:
            return file.read(MAX_RECORD_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise RecordError(f"can't read {name}: {getattr(error, 'strerror', None) or error}") from None


def _read_named_pipe(path: Path) -> bytes:
    """Read the FIFO at `path` with O_NONBLOCK, because a blocking open waits indefinitely for a writer."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as pipe:
        deadline = time.monotonic() + PIPE_TIMEOUT_SECONDS
        # A read returns b"" if there is no writer, and None if the writer has not written yet.
        while (first_byte := pipe.read(1)) == b"":
            if time.monotonic() > deadline:
                raise RecordError(f"can't read {path}: it is a pipe, and nothing was written to it")
            time.sleep(_PIPE_POLL_SECONDS)
        os.set_blocking(pipe.fileno(), True)
        return (first_byte or b"") + pipe.read(MAX_RECORD_BYTES + 1)


def decode_record(data: bytes, path: Path | None = None) -> str:
    """Decode `data` as normalized text. Raise `RecordError` if it is binary, empty or larger than `MAX_RECORD_BYTES`.

    `path` is the file that `data` was read from. A WTHOR database is converted to PGN, with player and tournament names
    from the .jou and .trn files in the directory of `path`.
    """
    if len(data) > MAX_RECORD_BYTES:
        raise RecordError(_TOO_LARGE_MESSAGE)
    return wthor.convert_to_pgn(data, path) if wthor.is_wthor(data) else normalize_text(decode_text(data))


def strip_colour_codes(text: str) -> str:
    return _COLOUR_CODE.sub("", text)


def normalize_text(text: str) -> str:
    """Return `text` with normalized newlines, and without byte-order marks or ANSI colour codes.

    Raise `RecordError` if `text` is binary, empty or too long.
    """
    if len(text) > MAX_RECORD_BYTES:
        raise RecordError(_TOO_LARGE_MESSAGE)
    # Concatenated files have interior byte-order marks, and DOS files end with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x00\x1a").replace("\r\n", "\n").replace("\r", "\n")
    text = _SURROGATE.sub("?", strip_colour_codes(text))
    if _CONTROL_CHAR.search(text):
        raise RecordError(NOT_TEXT_MESSAGE)
    if not text or text.isspace():
        raise RecordError("the record is empty")
    return text
