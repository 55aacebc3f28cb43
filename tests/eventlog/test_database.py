import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from box.eventlog.index.database import Database


def test_a_lookup_sees_the_last_commit_despite_concurrent_readers(scratch_directory):
    finished = threading.Event()

    def query_until_finished():
        while not finished.is_set():
            database.lookups.fetch_rows("SELECT n FROM numbers")

    with closing(Database(scratch_directory / "db")) as database, ThreadPoolExecutor(2) as pool:
        database.writer.executescript("CREATE TABLE numbers (n); INSERT INTO numbers VALUES (0);")
        readers = [pool.submit(query_until_finished) for _ in range(2)]
        try:
            for number in range(200):
                database.writer.executescript(f"UPDATE numbers SET n = {number}")
                assert database.lookups.fetch_rows("SELECT n FROM numbers") == [(number,)]
        finally:
            finished.set()
        for reader in readers:
            reader.result()
