"""Filtering and rate limiting of an SSH client's terminal input, and rate limiting of its SSH protocol packets."""

import codecs
import re
import time
from typing import Any

import asyncssh
from asyncssh.constants import MSG_CHANNEL_DATA, MSG_KEXINIT

from loa_tui.server.limits import BURST_SECONDS, Limits, RateLimiter
from loa_tui.tui.terminal_queries import AMBIGUOUS_PREFIX_PATTERN, ESCAPE_KEY, RESPONSE_PATTERN, RESPONSE_PREFIX_PATTERN

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_TOKEN_PATTERN = re.compile(
    r"\x1b\[[0-?]{0,32}[ -/]{0,2}[@-~]|\x1bO[A-Za-z]|\x1b\[[0-?]{0,32}[ -/]{0,2}\Z|.", re.DOTALL
)
_PARTIAL_SEQUENCE_PATTERN = re.compile(r"\x1b(\[[0-?]{0,32}[ -/]{0,2})?")
# Keys, and mouse reports in cells. Window size reports are excluded, since they would bypass the size limits.
_ALLOWED_SEQUENCE_PATTERN = re.compile(
    r"\x1b(\[([0-9;:]*[A-DFHIOP-SZu~]|<\d{1,3};\d{1,3};\d{1,3}[Mm]|\?2026;\d\$y)|O[A-Za-z])"
)
_CONTROL_CHARS_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_BURST_SECONDS = 5


class InputLimitError(Exception):
    """A client exceeded an input limit. The message names the limit."""


class InputFilter:
    """A filter for terminal input, which passes only keys, mouse reports, terminal query responses and pastes.

    It enforces `limits.keys_a_second` and `limits.paste_bytes`.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        # Invalid UTF-8 would crash Textual's input reader.
        self._decode = codecs.getincrementaldecoder("utf-8")("ignore").decode
        self._buffer = ""
        self._is_in_paste = False
        self._token_balance = float(limits.keys_a_second * _BURST_SECONDS)
        self._refilled_at = time.monotonic()

    @property
    def has_partial_sequence(self) -> bool:
        """Whether a partial escape sequence is buffered. If no input follows, call `discard_partial_sequence`."""
        return bool(self._buffer) and not (self._is_in_paste or RESPONSE_PREFIX_PATTERN.match(self._buffer))

    def discard_partial_sequence(self) -> bytes:
        """Discard the buffered partial escape sequence. Return `ESCAPE_KEY` if it was a lone ESC, or else b""."""
        buffer, self._buffer = self._buffer, ""
        return ESCAPE_KEY.encode() if buffer == "\x1b" else b""

    def filter_input(self, data: bytes) -> bytes:
        """Return the permitted input in `data`. Raise `InputLimitError` if the rate or the paste size is exceeded."""
        # Discarded bytes also consume tokens, so that every kind of input is rate limited.
        self._consume_tokens(len(data) / 64)
        text, self._buffer, allowed_tokens, offset = self._buffer + self._decode(data), "", [], 0
        while offset < len(text):
            if self._is_in_paste:
                end = text.find(_PASTE_END, offset)
                if (len(text) if end < 0 else end) - offset > self._limits.paste_bytes:
                    raise InputLimitError(f"A paste may have at most {self._limits.paste_bytes:,} characters.")
                if end < 0:
                    self._buffer = text[offset:]
                    break
                allowed_tokens.append(_PASTE_START + _CONTROL_CHARS_PATTERN.sub("", text[offset:end]) + _PASTE_END)
                self._is_in_paste, offset = False, end + len(_PASTE_END)
                continue
            if response := RESPONSE_PATTERN.match(text, offset):
                self._consume_tokens(1)
                allowed_tokens.append(response[0])
                offset = response.end()
                continue
            if RESPONSE_PREFIX_PATTERN.match(text, offset) or AMBIGUOUS_PREFIX_PATTERN.match(text, offset):
                self._buffer = text[offset:]
                break
            match = _TOKEN_PATTERN.match(text, offset)
            assert match
            token, offset = match[0], match.end()
            if offset == len(text) and _PARTIAL_SEQUENCE_PATTERN.fullmatch(token):
                self._buffer = token
                break
            # Moving the mouse sends far more reports than typing sends keys.
            self._consume_tokens(0.2 if token.startswith(("\x1b[<35;", "\x1b[<32;")) else 1)
            if token == _PASTE_START:
                self._is_in_paste = True
            elif token == "\x1b":
                allowed_tokens.append(ESCAPE_KEY)
            elif len(token) == 1 or _ALLOWED_SEQUENCE_PATTERN.fullmatch(token):
                allowed_tokens.append(token)
        return "".join(allowed_tokens).encode()

    def check_resize_rate(self) -> None:
        self._consume_tokens(2)

    def _consume_tokens(self, cost: float) -> None:
        now, rate = time.monotonic(), self._limits.keys_a_second
        self._token_balance = min(self._token_balance + (now - self._refilled_at) * rate, rate * _BURST_SECONDS) - cost
        self._refilled_at = now
        if self._token_balance < 0:
            raise InputLimitError(f"That is more than {rate} keys a second.")


# A key may be five mouse reports, each in a packet of its own.
_BYTES_PER_KEY = 400
# Authentication must succeed even at the lowest `keys-a-second`.
_MIN_PACKETS_PER_SECOND = 100
_FLOOD_MESSAGE = "This client has sent too much too quickly."


class PacketLimiter:
    """A rate limiter that disconnects `connection` if it receives too many bytes or non-data SSH packets.

    The limits also apply before authentication. asyncssh has no callback for raw bytes or packets, so this class
    replaces methods of asyncssh's connection and channel objects.
    """

    def __init__(self, connection: asyncssh.SSHServerConnection, limits: Limits) -> None:
        packets_per_second = max(limits.keys_a_second, _MIN_PACKETS_PER_SECOND)
        self._packet_rate_limiter = RateLimiter(packets_per_second, BURST_SECONDS * packets_per_second)
        self._key_exchange_cost = packets_per_second
        """The cost of a key exchange: one second of the packet rate."""
        bytes_per_second = _BYTES_PER_KEY * packets_per_second
        byte_rate_limiter = RateLimiter(bytes_per_second, BURST_SECONDS * bytes_per_second + limits.paste_bytes)
        forward_data = connection.data_received

        def forward_data_within_byte_rate(data: bytes) -> None:
            if byte_rate_limiter.consume_tokens(cost=len(data)):
                forward_data(data)
            else:
                connection.disconnect(asyncssh.DISC_BY_APPLICATION, _FLOOD_MESSAGE)

        vars(connection)["data_received"] = forward_data_within_byte_rate
        self.install_packet_rate_check(connection)

    def install_packet_rate_check(
        self, handler: asyncssh.SSHServerConnection | asyncssh.SSHServerChannel[bytes]
    ) -> None:
        """Apply the packet rate limit to `handler`, an asyncssh connection or channel.

        This replaces `handler.log_received_packet`, which asyncssh calls for each received packet.
        """
        vars(handler)["log_received_packet"] = self._check_packet_rate

    def _check_packet_rate(self, packet_type: int, *details: Any) -> None:
        cost = self._key_exchange_cost if packet_type == MSG_KEXINIT else 1
        if packet_type != MSG_CHANNEL_DATA and not self._packet_rate_limiter.consume_tokens(cost=cost):
            raise asyncssh.DisconnectError(asyncssh.DISC_BY_APPLICATION, _FLOOD_MESSAGE)
