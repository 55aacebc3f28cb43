import os
import socket

from box.linux import process_sockets


def test_a_client_that_is_answered_during_the_inspection_is_finished(monkeypatch):
    find_tcp_socket = process_sockets.find_tcp_socket
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
        listener.accept()[0] as accepted,
    ):
        client.sendall(b"request")
        accepted.recv(100)

        def respond_then_find_socket(remote, local):
            accepted.sendall(b"response")
            client.recv(100)
            client.close()
            return find_tcp_socket(remote, local)

        monkeypatch.setattr(process_sockets, "find_tcp_socket", respond_then_find_socket)
        fd = accepted.fileno()
        [peer], _ = process_sockets.classify_sockets(os.getpid(), {os.fstat(fd).st_ino: fd})
    assert peer.is_finished
