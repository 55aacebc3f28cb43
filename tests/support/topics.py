"""An ntfy topic on loopback that records its requests."""

import threading
from contextlib import contextmanager
from email.header import decode_header, make_header
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

from tests.support.agents import serve_http


@contextmanager
def serve_recording_topic():
    """Respond with each of `statuses`, then with 200. Do not respond while `answering` is clear."""
    topic = SimpleNamespace(got=[], statuses=[], answering=threading.Event(), asked=0)
    topic.answering.set()

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            topic.asked += 1
            text = self.rfile.read(int(self.headers["Content-Length"])).decode()
            status = topic.statuses.pop(0) if topic.statuses else 200
            if not topic.answering.is_set():
                self.rfile.read()  # until the box disconnects
                return
            if status == 200:
                title = str(make_header(decode_header(self.headers["Title"])))
                topic.last = self
                topic.got.append((title, text, self.headers["Click"]))
            self.send_response(status)
            self.send_header("Location", "/moved")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with serve_http(Recorder) as port:
        topic.url = f"http://me:pw@127.0.0.1:{port}/hush"
        yield topic
