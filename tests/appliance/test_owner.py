import pytest

from appliance.owner import find_first_administrator

HASH = "$y$j9T$salt$hash"


@pytest.mark.parametrize(
    ("accounts", "administrators", "expected"),
    [
        ([], "", None),
        ([("first", 1000, "!")], "", None),
        ([("first", 1000, "!")], "first", None),
        ([("first", 1000, "")], "first", None),
        ([("first", 1000, "!" + HASH)], "first", None),
        ([("first", 1000, HASH)], "", None),
        ([("first", 1000, HASH)], "first", "first"),
        ([("a-second", 1001, HASH), ("first", 1000, HASH)], "a-second,first", "first"),
        ([("standard", 1000, HASH), ("admin", 1001, HASH)], "admin", "admin"),
        ([("service", 305, HASH), ("nobody", 65534, HASH)], "root,service,nobody,gone", None),
    ],
)
def test_owner_is_lowest_uid_administrator_with_password(
    tmp_path, accounts, administrators, expected
):
    accounts = [("root", 0, HASH), *accounts]
    passwd = "".join(f"{name}:x:{uid}:{uid}:Zoë,,,:/:/bin/sh\n" for name, uid, _ in accounts)
    (tmp_path / "passwd").write_text(passwd + "\n")
    (tmp_path / "shadow").write_text("".join(f"{n}:{p}:1:0:9:7:::\n" for n, _, p in accounts))
    (tmp_path / "group").write_text(f"users:x:100:first\nsudo:x:27:{administrators}\n")
    assert find_first_administrator(tmp_path) == expected
