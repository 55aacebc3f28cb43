import io
import os
import socket
import tarfile

import pytest

from tests.support.trees import get_changes, read_contents, run_shell
from tools.scratch.box import wait_until

UNUSUAL_NAME = "caf\udce9 \n-报告.txt"


@pytest.fixture
def url(workspace):
    return f"/api/workspaces/{workspace}"


def test_an_upload_is_an_editable_layer_that_undo_removes(box, workspace, url):
    data = os.urandom(3 << 20)
    upload = box.call("PUT", f"{url}/file", data, path=f"in/{UNUSUAL_NAME}").expect_ok()
    assert (upload["state"], upload["worker"]) == ("done", "upload")
    assert get_changes(box, upload["id"]) == {f"in/{UNUSUAL_NAME}": "added"}
    assert box.call("GET", f"{url}/file", path=f"/in//{UNUSUAL_NAME}").body == data
    [entry] = box.get(f"{url}/files", path="in")
    assert (entry["name"], entry["kind"], entry["size"]) == (UNUSUAL_NAME, "file", len(data))
    edit = box.complete_task("echo | tee -a in/caf* && touch in/new", workspace=workspace)
    for task in (edit, upload["id"]):
        box.post(f"/api/tasks/{task}/undo")
    assert box.get(f"{url}/files") == []


def test_a_form_uploads_many_files_as_one_layer(box, workspace, url, directory):
    box.complete_task("mkdir in; echo old >in/a; echo stays >in/other", workspace=workspace)
    form = "-F file=@a -F 'file=@b;filename=sub/报告 b' -F ignored=1"
    run_shell(
        f"echo 1 >a; : >b; curl -sf {form} '127.0.0.1:{box.port}{url}/files?path=in'", directory
    )
    assert read_contents(box.home / "views" / workspace / "in") == {
        "a": b"1\n",
        "other": b"stays\n",
        "sub": "folder",
        "sub/报告 b": b"",
    }
    assert box.get(url)["layers"][0]["title"] == "Upload 2 files"


def test_an_archive_preserves_any_name_and_symlinks(box, workspace, url):
    box.call("PUT", f"{url}/file", b"1", path=f"d/{UNUSUAL_NAME}").expect_ok()
    box.complete_task("ln -s /etc/shadow d/link; mkdir d/empty; touch outside", workspace=workspace)
    with tarfile.open(fileobj=io.BytesIO(box.call("GET", f"{url}/archive", path="d").body)) as tar:
        assert tar.getnames() == [".", f"./{UNUSUAL_NAME}", "./empty", "./link"]
        assert tar.extractfile(f"./{UNUSUAL_NAME}").read() == b"1"
        assert tar.getmember("./link").linkname == "/etc/shadow"


@pytest.mark.parametrize(
    ("method", "route", "path", "status"),
    [
        ("GET", "file", "link/passwd", 404),
        ("GET", "file", "secret", 400),
        ("GET", "file", "d", 400),
        ("GET", "file", "../../log.jsonl", 400),
        ("GET", "files", "link", 404),
        ("GET", "archive", "link", 404),
        ("PUT", "file", "link/new", 409),
        ("PUT", "file", "d", 409),
        ("PUT", "file", "", 400),
        ("PUT", "file", "n" * 256, 400),
        ("POST", "files", "", 400),
    ],
)
def test_no_path_escapes_the_view(box, workspace, url, method, route, path, status):
    box.complete_task("mkdir d; ln -s /etc link; ln -s /etc/shadow secret", workspace=workspace)
    body = None if method == "GET" else b"data"
    assert box.call(method, f"{url}/{route}", body, path=path).status == status
    assert box.get(url)["layerCount"] == 1


def test_a_truncated_or_oversized_upload_leaves_no_files(dedicated_box):
    dedicated_box.update_settings(taskDiskMb=1)
    url, tasks = "/api/workspaces/home/file", dedicated_box.home / "tasks"
    assert dedicated_box.call("PUT", url, b"x" * (2**20 + 1), path="large").status == 413
    with socket.create_connection(("127.0.0.1", dedicated_box.port)) as client:
        head = f"PUT {url}?path=cut HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
        client.sendall(head.encode() + b"half")
        wait_until(lambda: any(tasks.glob("*/upper/cut")))
    wait_until(lambda: not any(tasks.iterdir()))
    assert dedicated_box.get("/api/tasks") == []


def test_workspace_names(box):
    assert box.run_task("true", workspace=" Reports ")["workspace"] == "reports"
    assert {"home", "reports"} <= {entry["name"] for entry in box.get("/api/workspaces")}
    assert box.call("GET", "/api/workspaces/absent").status == 404
    for name in ("", "..", "a/b", "a,b", "n" * 65):
        request = {"worker": "script", "prompt": "true", "workspace": name}
        assert box.call("POST", "/api/tasks", request).status == 400
