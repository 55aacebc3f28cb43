"""Programs with no known name, for `test_relays.py`: ROLE ADDRESS [UPSTREAM]."""

import http.client
import os
import socket
import sys
import threading
from contextlib import suppress


def open_listener(address):
    """With no SO_REUSEADDR, which would reveal its accepted sockets."""
    os.umask(0)
    is_port = address.isdecimal()
    listener = socket.socket(socket.AF_INET if is_port else socket.AF_UNIX)
    listener.bind(("", int(address)) if is_port else address.replace("@", "\0"))
    listener.listen()
    return listener


def open_connection(address):
    is_port = address.isdecimal()
    connection = socket.socket(socket.AF_INET if is_port else socket.AF_UNIX)
    connection.connect(("127.0.0.1", int(address)) if is_port else address)
    return connection


def copy_stream(source, destination):
    with suppress(OSError):
        while data := source.recv(65536):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)


def run_relay(address, upstream_address):
    listener = open_listener(address)
    while True:
        visitor, upstream = listener.accept()[0], open_connection(upstream_address)
        for pair in ((visitor, upstream), (upstream, visitor)):
            threading.Thread(target=copy_stream, args=pair).start()


def run_client(address):
    with open_connection(address):
        print("connected")
        sys.stdin.read()


def run_script(address, api_port):
    """Run one command for each line of standard input, and print its result."""
    listener, visitors = open_listener(address), []
    api = http.client.HTTPConnection("127.0.0.1", int(api_port))

    def call_api():
        api.request("GET", "/api/vault")
        with api.getresponse() as response:
            response.read()
            return response.status

    commands = {
        "call": call_api,
        "reconnect": api.close,
        "accept": lambda: visitors.append(listener.accept()[0]),
        "respond": lambda: visitors[-1].recv(100) and visitors[-1].send(b"response"),
        "close_listener": listener.close,
        "close_visitors": lambda: [visitor.close() for visitor in visitors],
    }
    for line in sys.stdin:
        print(commands[line.strip()]())


if __name__ == "__main__":
    {"relay": run_relay, "client": run_client, "script": run_script}[sys.argv[1]](*sys.argv[2:])
