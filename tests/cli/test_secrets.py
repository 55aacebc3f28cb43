"""A key or a passphrase is read as it was typed, or refused with the cause."""

import pytest

KEY = "sk-test-0123456789"
PASSPHRASE = "correct horse battery #9 stäple"


@pytest.fixture
def read_vault(box):
    box.vault.write_text("")
    yield box.vault.read_text
    box.vault.write_text("")


def test_a_key_is_stored_without_the_files_byte_order_mark(cli, box, read_vault):
    cli("vault", "set", "PIPED", stdin=f"\ufeff{KEY}\r\n".encode())
    box.call("PUT", "/api/vault/SENT", {"value": f"\ufeff {KEY}\r\n"}).expect_ok()
    assert read_vault() == f"PIPED={KEY}\nSENT={KEY}\n"


def test_a_key_that_cannot_be_read_completely_is_refused(cli, box, read_vault):
    assert "not UTF-8" in cli("vault", "set", "KEY", stdin=KEY.encode("utf-16"), exit_code=2).err
    assert "blank" in box.call("PUT", "/api/vault/KEY", {"value": "\ufeff\n"}).json["error"]
    terminal = cli.spawn_terminal("vault", "set", "KEY")
    terminal.answer_prompt("KEY", "k" * 5000)
    assert "truncates a line" in terminal.expect_exit(2)
    assert read_vault() == ""


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_passphrase_file_in_another_encoding_is_refused(cli, scratch_directory, encoding):
    (passphrase_file := scratch_directory / "passphrase.txt").write_bytes(
        PASSPHRASE.encode(encoding)
    )
    result = cli(
        "backup", scratch_directory / "backup", "--passphrase-file", passphrase_file, exit_code=2
    )
    assert "is not UTF-8" in " ".join(result.err.split())
    assert not (scratch_directory / "backup").exists()


def test_the_api_refuses_a_passphrase_in_another_encoding(box):
    utf16_as_utf8 = "correct horse".encode("utf-16-le").decode()
    assert "UTF-16" in box.call("POST", "/api/backup", {"passphrase": utf16_as_utf8}).json["error"]
    form = b"--b\r\nContent-Disposition: form-data; name=passphrase\r\n\r\n%s\r\n--b--\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    reply = box.call("POST", "/api/restore/preview", form % PASSPHRASE.encode("cp1252"), headers)
    assert "not UTF-8" in reply.json["error"]
