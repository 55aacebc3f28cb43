"""One page of a long list."""

from collections.abc import Sequence


class Pagination[T]:
    def __init__(self, items: Sequence[T], page: int, page_size: int) -> None:
        """Clamp `page` to the last page, because a list can shrink while it is displayed."""
        self.total = len(items)
        self.page_count = max(1, -(-self.total // page_size))
        self.page = min(page, self.page_count)
        self.start = (self.page - 1) * page_size
        self.items = items[self.start : self.start + page_size]
