"""Responses to plain HTTP from the network, which only direct the client to HTTPS."""

import shlex
from urllib.parse import quote

from aiohttp import web

from box.api.origins import get_host_header, is_tls
from box.errors import Invalid
from box.linux.sockets import parse_address
from box.models.access import Certificate

_URL_SAFE_CHARACTERS = "%/?&=:@+,;$!*()"


def is_remote_cleartext(request: web.Request) -> bool:
    remote = request.remote
    return bool(remote and not is_tls(request) and not parse_address(remote).is_loopback)


def redirect_to_tls(request: web.Request, certificate: Certificate) -> web.Response:
    """Redirect a browser to HTTPS. For other clients, raise `Invalid` with a curl command.

    The URL uses the request's Host header, so it is also valid behind a forwarded port.
    """
    path = quote(request.rel_url.raw_path_qs, _URL_SAFE_CHARACTERS, errors="surrogateescape")
    url = f"https://{get_host_header(request)}{path}"
    if request.method in ("GET", "HEAD") and "text/html" in request.headers.get("Accept", ""):
        return web.Response(status=307, headers={"Location": url})
    command = _build_curl_command(request, url, certificate.pin)
    message = "From the network, this box speaks only HTTPS."
    if "Authorization" in request.headers:
        message += " Your token travelled unencrypted: unless you trust this network, revoke it."
    body_note = " and the body on standard input" if request.body_exists else ""
    message += f" With a device's token in BOX_TOKEN{body_note}, run: {command}"
    raise Invalid("use_https", message, curl=command)


def _build_curl_command(request: web.Request, url: str, pin: str) -> str:
    """The command omits the token and body, and has no double quotes that JSON would escape."""
    # -k skips only the check against public authorities. The pin is enforced.
    arguments = ["curl", "-gk", "--pinnedpubkey", pin]
    if request.method != "GET":
        arguments += ["-I"] if request.method == "HEAD" else ["-X", request.method]
    if request.body_exists:
        arguments += ["--data-binary", "@-"]
    return f"{shlex.join(arguments)} -H 'authorization: Bearer '$BOX_TOKEN {shlex.quote(url)}"
