"""The API's parsing of multipart forms, request targets and headers."""

import asyncio
import ipaddress
import os
import re
import socket
from contextlib import suppress
from unittest.mock import Mock

import pytest
from aiohttp import StreamReader
from aiohttp.test_utils import make_mocked_request
from hypothesis import example
from hypothesis import strategies as st

from box.api.addresses import build_external_url
from box.api.backup_form import read_restore_form
from box.api.origins import is_own_host
from box.api.upload_form import iter_form_files
from box.client.forms import encode_form
from box.errors import Invalid
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import (
    file_names,
    mutate_bytes,
    mutate_text,
    remove_newlines,
    split_into_chunks,
    split_offsets,
)
from tests.fuzz.peers import send_raw_request

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:aiohttp.multipart")

CONTENT_TYPE = "multipart/form-data; boundary=edge"
FORM = (
    b"--edge\r\nContent-Disposition: form-data; name=passphrase\r\n\r\nfive words\r\n"
    b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a/b.txt"\r\n'
    b"Content-Length: 4\r\n\r\ndata\r\n--edge--\r\n"
)
LONG_CHARSET = FORM.replace(b"passphrase", b"_charset_").replace(b"five words", b"x" * 200)
_STUB = Mock(max_field_size=8190, max_headers=128)


def create_request(content_type, chunks):
    body = StreamReader(_STUB, 1 << 20, loop=asyncio.get_running_loop())
    for chunk in chunks:
        body.feed_data(chunk)
    body.feed_eof()
    stubs = dict.fromkeys(("app", "writer", "protocol", "transport"), _STUB)
    return make_mocked_request("POST", "/", {"Content-Type": content_type}, payload=body, **stubs)


async def parse_upload(content_type, body_chunks):
    files = iter_form_files(create_request(content_type, body_chunks), "")
    return [(path, b"".join([chunk async for chunk in chunks])) async for path, chunks in files]


contents = st.lists(st.sampled_from([b"\r", b"\n", b"--", b"\0\xff"])).map(b"".join)


@fuzz_with(st.lists(st.tuples(file_names, contents), max_size=3), split_offsets)
@example([("\udce9\r\n", b""), ("\\\udce9;;", b"")], [])
async def test_client_form_encoding_round_trips(files, split_offsets):
    content_type, body = encode_form((name, [content]) for name, content in files)
    assert (
        await parse_upload(content_type, split_into_chunks(b"".join(body), split_offsets)) == files
    )


@fuzz_with(file_names.filter(lambda name: not re.search(r"[\x00-\x1f\x7f]", name)))
@example("one; two; three.txt")
async def test_quoted_filename_from_browsers_and_curl_is_decoded(name):
    quoted = os.fsencode(name).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    assert await parse_upload(CONTENT_TYPE, [FORM.replace(b"a/b.txt", quoted)]) == [(name, b"data")]


@fuzz_with(mutate_bytes(FORM))
@example(LONG_CHARSET)
async def test_mutated_upload_is_rejected_or_has_no_path_traversal(form):
    with limit_resources(), suppress(Invalid):
        for path, content in await parse_upload(CONTENT_TYPE, [form]):
            assert {"..", "."}.isdisjoint(path.split("/"))
            assert content in form


@fuzz_with(mutate_bytes(FORM))
@example(LONG_CHARSET)
async def test_mutated_restore_form_is_rejected_or_yields_its_content(form):
    with limit_resources(), suppress(Invalid):
        _, file = await read_restore_form(create_request(CONTENT_TYPE, [form]))
        assert await asyncio.to_thread(b"".join, file) in form


HOSTS = mutate_text("localhost:7700", "[::1]:7700", "192.0.2.1", "box.test.", "box.test.evil.test")


@fuzz_with(HOSTS)
def test_is_own_host_accepts_only_known_names_and_ip_addresses(host):
    if is_own_host(host, ["box.test"]):
        name = host[1 : host.index("]")] if "]" in host else host.partition(":")[0]
        name = name.lower().removesuffix(".")
        assert name in ("localhost", "box.test") or ipaddress.ip_address(name)


@fuzz_with(HOSTS)
def test_every_accepted_host_has_an_external_url(host):
    if is_own_host(host, ["box.test"]):
        assert build_external_url(host, "192.0.2.1", 7700).startswith("https://")


async def get_response_status(box, request_head):
    response = await send_raw_request(
        request_head + b"\r\n\r\n", socket.AF_INET, ("127.0.0.1", box.port)
    )
    assert "Traceback" not in box.service_log.read_text()
    return int(response.split()[1])


REQUEST_TARGETS = (
    b"/api/tasks?limit=5&state=done",
    b"http://me@[::1]:80/tasks/t1?page=2",
    b"localhost:80",
)


@fuzz_with(st.sampled_from([b"GET", b"CONNECT"]), remove_newlines(mutate_bytes(*REQUEST_TARGETS)))
async def test_no_request_target_causes_a_5xx(box, method, target):
    assert await get_response_status(box, b"%s %s HTTP/1.0" % (method, target)) < 500


@pytest.mark.parametrize(
    "request_line_prefix", [b"GET http://[::1]@", b"GET http://xn--a/", b"CONNECT xn--a:1"]
)
async def test_unparsable_request_target_returns_400(box, request_line_prefix):
    assert await get_response_status(box, request_line_prefix + b" HTTP/1.0") == 400


HEADERS = {
    b"Authorization": b"Bearer gurt_unknown",
    b"Cookie": b'a="b"; box-token-0=gurt_unknown',
    b"Host": b"localhost:7700",
    b"Origin": b"https://other.test",
}


@fuzz_with(
    st.one_of(
        st.tuples(st.just(name), remove_newlines(mutate_bytes(value)))
        for name, value in HEADERS.items()
    )
)
async def test_mutated_header_causes_no_5xx_and_unknown_tokens_are_rejected(box, header):
    status = await get_response_status(box, b"GET /api/tasks HTTP/1.0\r\n%s: %s" % header)
    assert status in (400, 401, 403) or (status == 200 and header[0] in (b"Cookie", b"Host"))
