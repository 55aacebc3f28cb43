"""A static web server for updates, which also receives the box's notifications."""

import shutil
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tools.qemu import HOST_ADDRESS

PORT = 9500
ADDRESS = f"http://{HOST_ADDRESS}:{PORT}"


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        """`server.fault`, if set, maps the first 100 MB of an update to the bytes to send."""
        with suppress(ConnectionError):
            if self.server.fault and self.path.endswith(".update"):
                target.write(self.server.fault(source.read(100_000_000)))
            else:
                shutil.copyfileobj(source, target)

    def do_POST(self):
        self.server.notices.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serve_feed(directory):
    with ThreadingHTTPServer(("127.0.0.1", PORT), partial(Handler, directory=directory)) as server:
        server.fault, server.notices = None, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
