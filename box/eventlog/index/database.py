"""A fixed set of connections to `index.db`.

SQLite keeps a closed connection's file descriptor while any other connection is open.
"""

import sqlite3
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

_PRAGMAS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -128;"


class ReadConnection:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()

    def fetch_rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """Thread-safe. Sees every earlier commit, and never waits for the writer."""
        # Overlapping queries on one connection would share the first query's snapshot.
        with self._lock:
            return self._connection.execute(query, values).fetchall()


class Database:
    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        with ExitStack() as stack:

            def connect() -> sqlite3.Connection:
                connection = sqlite3.connect(path, check_same_thread=False)
                stack.enter_context(closing(connection)).executescript(_PRAGMAS)
                return connection

            self.writer = connect()
            """Not thread-safe."""
            self.lookups = ReadConnection(connect())
            """Only for lookups by key, because they block the event loop."""
            self.searches = ReadConnection(connect())
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()
