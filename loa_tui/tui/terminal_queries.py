"""Terminal queries and the parser of their responses, and capability checks based on TERM and the locale."""

import codecs
import locale
import os
import re
import sys
from pathlib import Path

_ESCAPE = "\x1b"
# A string sequence ends with ST or BEL.
_STRING_TERMINATOR = r"(?:\x1b\\|\x07)"

# The pixel size of the text area, then of one cell.
CELL_SIZE_QUERY = "\x1b[14t\x1b[16t"
# The terminal's name, background colour, cell size and sixel colour count.
CAPABILITIES_QUERY = f"\x1b[>q\x1b]11;?\x1b\\{CELL_SIZE_QUERY}\x1b[?1;1;0S"
# A terminal without kitty graphics may echo this query, so the line is erased afterwards.
KITTY_QUERY = "\x1b7\x1b_Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA\x1b\\\x1b8\x1b[K"
# Every terminal answers this query, in order. It is sent last, so its response ends detection.
ATTRIBUTES_QUERY = "\x1b[c"

RESPONSE_PATTERN = re.compile(
    r"\x1b(?:"
    r"\[\?(?P<attributes>[\d;]{0,100})c"
    r"|\[\?1;(?P<colours>[\d;]{0,20})S"
    r"|\[6;(?P<cell_height>\d{1,9});(?P<cell_width>\d{1,9})t"
    r"|\[4;(?P<area_height>\d{1,9});(?P<area_width>\d{1,9})t"
    rf"|_G(?P<kitty>[ -~]{{0,200}}){_STRING_TERMINATOR}"
    rf"|P>\|(?P<name>[ -~]{{0,100}}){_STRING_TERMINATOR}"
    rf"|\]11;(?P<background>[ -~]{{0,40}}){_STRING_TERMINATOR}"
    r")"
)
"""Matches any complete response."""
RESPONSE_PREFIX_PATTERN = re.compile(
    r"\x1b(?:\[\?[\d;]{0,100}|\[[46];\d{2,9};?\d{0,9}|(?:_G|P>\||\]11;)[ -~]{0,200}\x1b?)\Z"
)
"""Matches an incomplete response at the end of the input that cannot be the prefix of a key."""
AMBIGUOUS_PREFIX_PATTERN = re.compile(r"\x1b(?:\[(?:[46](?:;\d?(?:;\d{0,9})?)?)?|_|P>?|\]1{0,2})?\Z")
"""Matches trailing input that may be either the prefix of a response or a key such as Esc."""
ESCAPE_KEY = "\x1b[27u"
"""An unambiguous encoding of Esc, which cannot combine with the following input."""

_KEY_TIMEOUT_SECONDS = 0.05
_RESPONSE_TIMEOUT_SECONDS = 5.0


class ResponseParser:
    """Incremental parser that separates terminal input into keys and query responses, which may span several reads."""

    def __init__(self) -> None:
        self._buffer = ""
        self._buffered_at = 0.0

    @property
    def has_buffered_input(self) -> bool:
        """Whether the parser's input buffer is non-empty."""
        return bool(self._buffer)

    def feed_text(self, text: str, now: float) -> tuple[str, list[re.Match[str]]]:
        """Parse `text`, received at time `now`, and return the key input and the complete responses."""
        text, self._buffer = self._buffer + text, ""
        if _ESCAPE not in text:
            return text, []
        responses, text = list(RESPONSE_PATTERN.finditer(text)), RESPONSE_PATTERN.sub("", text)
        if prefix := RESPONSE_PREFIX_PATTERN.search(text) or AMBIGUOUS_PREFIX_PATTERN.search(text):
            text, self._buffer, self._buffered_at = text[: prefix.start()], prefix[0], now
        return text, responses

    def flush_expired_input(self, now: float) -> str:
        """Return the buffered key input if its timeout has expired at time `now`, else "".

        A buffered incomplete query response is discarded when its timeout expires.
        """
        is_response = bool(RESPONSE_PREFIX_PATTERN.match(self._buffer))
        if now - self._buffered_at < (_RESPONSE_TIMEOUT_SECONDS if is_response else _KEY_TIMEOUT_SECONDS):
            return ""
        buffered, self._buffer = self._buffer, ""
        return "" if is_response else ESCAPE_KEY if buffered == _ESCAPE else buffered


_TRUECOLOUR = re.compile(r"(xterm-)?(ghostty|kitty)|alacritty|foot(-extra)?|wezterm|contour|rio|.*-direct")
_DEC = re.compile(r"vt[1-4]\d\d(-.*)?")


def has_truecolour(term: str) -> bool:
    """Return whether the TERM value `term` names a terminal that supports 24-bit colour.

    Rich's own detection is insufficient, because it reads COLORTERM, which OpenSSH does not forward.
    """
    return bool(_TRUECOLOUR.fullmatch(term))


def is_vt100_family_terminal(term: str) -> bool:
    """Return whether `term` is a VT100-family terminal, which supports neither colour nor Unicode."""
    return bool(_DEC.fullmatch(term))


# The values that Python assigns to LC_CTYPE when it coerces the C locale (PEP 538).
_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")


def supports_utf8() -> bool:
    """Return whether the locale and standard error both use UTF-8. Always return True on a non-POSIX system.

    The locale is checked because Python 3.15 enables UTF-8 mode by default, whatever the locale's encoding is.
    """
    if os.name != "posix":
        return True
    if _is_coerced_c_locale() and not os.environ.get("PYTHONUTF8"):
        return False
    return codecs.lookup(locale.getencoding()).name == codecs.lookup(sys.stderr.encoding).name == "utf-8"


def _is_coerced_c_locale() -> bool:
    """Return whether the locale is UTF-8 only because Python coerced the C locale."""
    lc_ctype = os.environ.get("LC_CTYPE")
    if os.environ.get("LC_ALL") or lc_ctype not in _COERCED_LOCALES:
        return False
    try:
        # On Linux, this file holds the environment as it was at process start.
        return f"LC_CTYPE={lc_ctype}".encode() not in Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return os.environ.get("LANG") in ("C", "POSIX")
