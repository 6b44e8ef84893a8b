"""Tests of parsing and reloading the `authorized_keys` file."""

from datetime import UTC, datetime

import asyncssh
import pytest

from loa_tui.rules import LoaError
from loa_tui.server.access_control import AuthorizedKeys, parse_key_entry
from loa_tui.storage.member_models import DeviceAuthorization

UNKNOWN_DEVICE = DeviceAuthorization([], admitted=False, has_pending_code=False)
ANN, BOB = (asyncssh.generate_private_key("ssh-ed25519").convert_to_public() for _ in range(2))
ANNS_LINE, BOBS_LINE = (key.export_public_key().decode().strip() for key in (ANN, BOB))


@pytest.mark.parametrize(
    ("options", "address", "expected"),
    [
        ("", "127.0.0.1", True),
        ('expiry-time="20200101"', "127.0.0.1", False),
        ('EXPIRY-TIME="202001011200Z"', "127.0.0.1", False),
        ('expiry-time="29990101"', "127.0.0.1", True),
        ('expiry-time="20200101",expiry-time="29990101"', "127.0.0.1", False),
        ('FROM="10.0.0.0/8"', "127.0.0.1", False),
        ('from="10.0.0.0/8"', "10.2.3.4", True),
        ('from="10.0.0.0/8"', "::ffff:10.2.3.4", True),
        ('from="10.0.0.0/8"', "::1", False),
        ('from="10.*,!10.9.?.*"', "10.8.1.1", True),
        ('from="10.*,!10.9.?.*"', "10.9.1.1", False),
        ('from="!10.0.0.0/8"', "127.0.0.1", False),
        ('from="2001:DB8:0::1"', "2001:db8::1", True),
        ('from="*"', "?", False),
        ('No-Port-Forwarding,permitopen="a b,c:1",from="127.0.0.1"', "127.0.0.1", True),
    ],
)
def test_key_options_restrict_access(options, address, expected):
    entry = parse_key_entry(f"{options} {ANNS_LINE} Zoë's phone".strip())
    assert entry.key == ANN
    assert (not entry.get_rejection_reason(address)) == expected


def test_parse_key_entry_reads_option_values():
    assert parse_key_entry(f'expiry-time="20300102030405Z" {ANNS_LINE}').expires_at == datetime(
        2030, 1, 2, 3, 4, 5, tzinfo=UTC
    )
    assert parse_key_entry(f'expiry-time="20300102" {ANNS_LINE}').expires_at == datetime(2030, 1, 2).astimezone()
    options = ("no-pty", "restrict", "restrict,pty", "no-user-rc")
    assert [parse_key_entry(f"{option} {ANNS_LINE}").allows_pty for option in options] == [False, False, True, True]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (ANNS_LINE[:-9], "damaged"),
        ("ann's key", "neither a key nor options"),
        (f'command="ls" {ANNS_LINE}', "honour the option 'command'"),
        (f"cert-authority {ANNS_LINE}", "cert-authority"),
        (f"from {ANNS_LINE}", "honour the option 'from'"),
        (f"from=10.0.0.1 {ANNS_LINE}", "double quotes"),
        (f'from="10.0.0.1 {ANNS_LINE}', "double quotes"),
        (f'from="10.0.0.1/8" {ANNS_LINE}', "not a network"),
        (f'from="*,!*.example.org" {ANNS_LINE}', "looks up no names"),
        (f'from="*",from="*" {ANNS_LINE}', "twice"),
        (f'expiry-time="2030-01-01" {ANNS_LINE}', "not a date"),
        (f'expiry-time="20301301" {ANNS_LINE}', "not a date"),
    ],
    ids=range(12),
)
def test_invalid_line_is_skipped_with_warning(tmp_path, caplog, line, cause):
    (file := tmp_path / "members").write_text(f"# The club\r\n\r\n{line}\r\n  {BOBS_LINE}\r\n")
    keys = AuthorizedKeys(str(file))
    assert "line 3, admits nobody" in caplog.text
    assert cause in caplog.text
    assert keys.authorize_key(BOB, "10.0.0.1", UNKNOWN_DEVICE).key == BOB
    with pytest.raises(LoaError, match="not on the list"):
        keys.authorize_key(ANN, "10.0.0.1", UNKNOWN_DEVICE)


def test_rereading_keys_file_applies_its_changes(tmp_path):
    (file := tmp_path / "members").write_text(f'expiry-time="20200101" {ANNS_LINE}')
    keys = AuthorizedKeys(str(file))
    with pytest.raises(LoaError, match="expired on 2020-01-01"):
        keys.authorize_key(ANN, "10.0.0.1", UNKNOWN_DEVICE)
    file.write_text(f"{file.read_text()}\n{ANNS_LINE}")
    assert keys.read_fingerprints() == {ANN.get_fingerprint()}
    assert keys.authorize_key(ANN, "10.0.0.1", UNKNOWN_DEVICE).expires_at is None
    file.unlink()
    assert keys.read_fingerprints() is None
    with pytest.raises(LoaError, match="not on the list"):
        keys.authorize_key(ANN, "10.0.0.1", UNKNOWN_DEVICE)


def test_fingerprint_is_read_even_if_key_options_are_invalid(tmp_path):
    (file := tmp_path / "members").write_text(f'frm="10.0.0.1" {ANNS_LINE}\n{BOBS_LINE}')
    keys = AuthorizedKeys(str(file))
    assert keys.read_fingerprints() == {ANN.get_fingerprint(), BOB.get_fingerprint()}
    file.write_text(f"# {ANNS_LINE}\n{BOBS_LINE}")
    assert keys.read_fingerprints() == {BOB.get_fingerprint()}
    file.write_text("")
    assert keys.read_fingerprints() == set()


def test_partly_written_keys_file_loses_no_key(tmp_path, monkeypatch):
    (file := tmp_path / "members").write_text(ANNS_LINE)
    keys = AuthorizedKeys(str(file))
    file.write_text("")
    monkeypatch.setattr("time.sleep", lambda seconds: file.write_text(f"{ANNS_LINE}\n{BOBS_LINE}"))
    assert keys.read_fingerprints() == {ANN.get_fingerprint(), BOB.get_fingerprint()}
