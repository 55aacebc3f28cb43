import base64
import io
import shutil

import pytest
from PIL import Image

from box.workers.local_tools import edit_file, run_bash, view_file
from box.workers.media import ToolError
from tools.scratch.box import wait_until


def decode_image(block):
    return Image.open(io.BytesIO(base64.b64decode(block["source"]["data"])))


def test_bash_keeps_both_ends_of_a_long_output():
    (block,) = run_bash(f"# {'x' * 200_000}\nseq 100000; printf '\\377'")
    assert block["text"].startswith("1\n2\n")
    assert block["text"].endswith("100000\n\ufffd")
    assert len(block["text"]) < 31_000


def test_bash_reports_a_failure_and_a_timeout():
    with pytest.raises(ToolError, match=r"oops\n\n\[Exit status 3\]"):
        run_bash("echo oops >&2; exit 3")
    with pytest.raises(ToolError, match="Stopped after"):
        run_bash("sleep 999", 0.05)


@pytest.mark.parametrize(
    "command",
    [
        "echo b > /dev/stderr",
        "echo b > /dev/stdout",
        "echo b >> /dev/stderr",
        "echo b > /proc/self/fd/1",
        "echo b | tee /dev/stderr > /dev/null",
    ],
)
def test_bash_keeps_all_output_when_a_command_reopens_it(command):
    assert run_bash(f"echo a; {command}; echo c")[0]["text"] == "a\nb\nc\n"


def test_a_background_job_outlives_bash_and_can_still_write(tmp_path):
    job = "until [ -e start ]; do sleep 0.01; done; seq 100000 && touch finished"
    assert run_bash(f"cd {tmp_path}; ({job}) & echo started")[0]["text"] == "started\n"
    (tmp_path / "start").touch()
    wait_until((tmp_path / "finished").exists)


@pytest.mark.parametrize("command", ["yes", "exec > /dev/null 2>&1; sleep 999"])
def test_the_timeout_applies_whatever_a_command_does_with_its_output(command):
    with pytest.raises(ToolError, match="Stopped after"):
        run_bash(command, 0.1)


def test_an_edit_changes_no_other_byte(tmp_path):
    file = tmp_path / "budget.csv"
    file.write_bytes(b"caf\xe9,1\r\nrent,2\r\nend")
    edit_file(str(file), "rent,2\nend", "rent,3\nfood,4\nend")
    assert file.read_bytes() == b"caf\xe9,1\r\nrent,3\r\nfood,4\r\nend"
    with pytest.raises(ToolError, match="3 times"):
        edit_file(str(file), ",", ";")


def test_view_paginates_text_and_rejects_binary_files(tmp_path):
    (file := tmp_path / "a").write_text("BM is a brand\ntwo\nthree\nfour")
    assert view_file(str(file), 2, 2)[0]["text"] == "2\ttwo\n3\tthree\n[More follows, from line 4]"
    file.write_bytes(b"\0\1\2")
    with pytest.raises(ToolError, match="not text"):
        view_file(str(file))


def test_view_downscales_an_image_and_applies_its_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: rotate 90 degrees clockwise
    Image.new("RGB", (4000, 3000)).save(tmp_path / "photo.jpg", exif=exif)
    assert decode_image(view_file(str(tmp_path / "photo.jpg"))[0]).size == (1176, 1568)


@pytest.mark.parametrize("name", ["scan.pdf", "scan.tiff"])
def test_view_returns_the_requested_page(tmp_path, name):
    first, second = (Image.new("RGB", (200, 300), colour) for colour in ("white", "black"))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    caption, page = view_file(str(tmp_path / name), 2)
    assert caption["text"].startswith("Page 2 of 2")
    assert max(decode_image(page).getpixel((50, 50))) < 10


def test_without_poppler_a_pdf_is_sent_as_a_document_block(tmp_path, monkeypatch):
    Image.new("RGB", (20, 30)).save(file := tmp_path / "scan.pdf")
    monkeypatch.setattr(shutil, "which", lambda name: None)
    (block,) = view_file(str(file))
    assert base64.b64decode(block["source"]["data"]) == file.read_bytes()
