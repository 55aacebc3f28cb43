"""A table of records: recent ones in memory, and the others in SQLite."""

import asyncio
import heapq
import json
from collections.abc import Callable, Collection, Mapping
from typing import cast

from box.eventlog.index.database import Database
from box.models.base import to_json
from box.models.records import ApprovalRecord, TaskRecord

type Value = str | bool
type Columns[R] = Mapping[str, Callable[[R], Value]]
type Filters = Mapping[str, Collection[Value]]


class Table[R: TaskRecord | ApprovalRecord]:
    def __init__(self, database: Database, model: type[R], columns: Columns[R]) -> None:
        self._database = database
        self._model: type[R] = model
        self._name = model.__name__
        self._columns: Columns[R] = columns
        self.recent: dict[str, R] = {}
        names = ", ".join(columns)
        database.writer.executescript(
            f"CREATE TABLE IF NOT EXISTS {self._name}"
            f" (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, {names}, record BLOB);"
            f"CREATE INDEX IF NOT EXISTS {self._name}_state ON {self._name} (state, on_folders);"
        )

    def get(self, record_id: str) -> R | None:
        """Look up `record_id`. Never waits for the writer, so any thread may call it."""
        if record := self.recent.get(record_id):
            return record
        if not record_id.isascii():
            return None
        query = f"SELECT record FROM {self._name} WHERE id = ?"
        rows = self._database.lookups.fetch_rows(query, [record_id])
        return self._parse_record(rows[0][0]) if rows else None

    async def find_records(
        self, filters: Filters, *, prefix: str = "", before: int | None = None, limit: int = 2**31
    ) -> list[R]:
        """Return the records, newest first, whose columns each have a value listed in `filters`."""
        recent, seq_limit = dict(self.recent), 2**62 if before is None else before
        clauses = [f"{name} IN ({','.join('?' * len(values))})" for name, values in filters.items()]
        values: list[object] = [value for values in filters.values() for value in values]
        if prefix:
            clauses.append("id BETWEEN ? AND ?")
            values += [prefix, prefix + "~"]
        condition = " AND ".join([*clauses, "seq < ?"])
        query = f"SELECT id, record FROM {self._name} WHERE {condition} ORDER BY seq DESC LIMIT ?"

        def is_match(record: R) -> bool:
            in_range = record.seq < seq_limit and record.id.startswith(prefix)
            return in_range and all(
                self._columns[column](record) in filters[column] for column in filters
            )

        def run_query() -> list[R]:
            rows = self._database.searches.fetch_rows(
                query, [*values, seq_limit, limit + len(recent)]
            )
            stored = [self._parse_record(data) for key, data in rows if key not in recent]
            candidates = [*filter(is_match, recent.values()), *stored]
            return heapq.nlargest(limit, candidates, key=lambda record: record.seq)

        return await asyncio.to_thread(run_query)

    def write_records(self, records: Collection[R]) -> None:
        rows = (
            (
                record.seq,
                record.id,
                *(get(record) for get in self._columns.values()),
                to_json(record),
            )
            for record in records
        )
        placeholders = ",".join("?" * (len(self._columns) + 3))
        insert = f"INSERT OR REPLACE INTO {self._name} VALUES ({placeholders})"
        self._database.writer.executemany(insert, rows)

    def evict_records(self, stored: Collection[R]) -> None:
        for record in stored:
            if self.recent.get(record.id) is record:
                del self.recent[record.id]

    def _parse_record(self, data: bytes) -> R:
        return cast(R, self._model.model_validate(json.loads(data)))
