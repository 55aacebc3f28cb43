"""A shop in test mode, with fictional items and no payments."""

from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from box.apps.app import App
from box.errors import NotFound
from box.formatting import format_dollars
from box.models.base import Model, Request
from box.models.broker import EmptyRequest, Question
from box.store.files import StateFile
from box.tasks.tools import Done, Tool

_TEST_MODE = "Test mode: nothing is charged or shipped."


class Item(NamedTuple):
    name: str
    cents: int


_ITEMS = {
    "batteries": Item("AA batteries, pack of 8", 749),
    "coffee": Item("Coffee beans, 1 kg", 1850),
    "folders": Item("Document folders, pack of 25", 1120),
    "notebook": Item("Ruled notebook, A5", 425),
    "paper": Item("Printer paper, 500 sheets", 699),
    "usb-cable": Item("USB-C cable, 2 m", 999),
}


class Search(Request):
    query: str = Field("", max_length=200, description="Words to look for. Empty lists everything")


class Purchase(Request):
    item: str = Field(max_length=100, description="An `item` from shopping_search")
    quantity: int = Field(1, ge=1, le=100)


class Order(Model):
    goods: str
    total_cents: int
    refunded: bool = False


class Orders(Model):
    by_call: dict[str, Order] = {}


class Shop:
    def __init__(self, file: Path) -> None:
        self._orders = StateFile(file, Orders())

    async def search_items(self, call_id: str, search: Search) -> Done:
        words = search.query.lower().split()
        matches = [
            {"item": key, "name": item.name, "priceCents": item.cents}
            for key, item in _ITEMS.items()
            if not words or any(word in f"{key} {item.name}".lower() for word in words)
        ]
        return Done(f"Found {len(matches)} of the test shop's {len(_ITEMS)} items.", matches)

    async def list_orders(self, call_id: str, arguments: EmptyRequest) -> Done:
        orders = self._orders.value.by_call
        output = [{"order": key, **order.model_dump()} for key, order in orders.items()]
        return Done("Listed the test orders.", output)

    async def create_order(self, call_id: str, purchase: Purchase) -> Done:
        order = await self._save_order(call_id, _build_order(purchase))
        summary = f"Placed a test order of {order.goods} for {format_dollars(order.total_cents)}."
        return Done(summary, {"order": call_id, "testMode": True, **order.model_dump()})

    async def refund_order(self, call_id: str) -> str:
        order = self._orders.value.by_call.get(call_id)
        if order is None:
            return "The order was never placed, so there was nothing to refund."
        if not order.refunded:
            await self._save_order(call_id, order.model_copy(update={"refunded": True}))
        return f"Refunded {format_dollars(order.total_cents)} for the test order of {order.goods}."

    async def _save_order(self, call_id: str, order: Order) -> Order:
        await self._orders.update(lambda old: Orders(by_call=old.by_call | {call_id: order}))
        return order


def _build_order(purchase: Purchase) -> Order:
    item = _ITEMS.get(purchase.item.strip().lower())
    if item is None:
        message = f"The test shop has no {purchase.item!r}. It has: {', '.join(_ITEMS)}."
        raise NotFound("no_such_item", message)
    goods = f"{purchase.quantity} x {item.name}"
    return Order(goods=goods, total_cents=item.cents * purchase.quantity)


def _build_question(purchase: Purchase) -> Question:
    order = _build_order(purchase)
    text = f"Buy {order.goods} for {format_dollars(order.total_cents)}? {_TEST_MODE}"
    return Question(question=text, cost_cents=order.total_cents)


def shopping(file: Path) -> App:
    shop = Shop(file)
    search, orders = f"Search the test shop. {_TEST_MODE}", "List the test shop's orders."
    buy = f"Place a test order, once the owner approves. Undo refunds it. {_TEST_MODE}"
    return App(
        id="shopping",
        name="Shopping (test mode)",
        description=f"Agents place orders with your OK, and Undo refunds them. {_TEST_MODE}",
        test_mode=True,
        tools=[
            Tool("shopping_search", search, Search, shop.search_items, read_only=True),
            Tool("shopping_orders", orders, EmptyRequest, shop.list_orders, read_only=True),
            Tool(
                "shopping_buy",
                buy,
                Purchase,
                shop.create_order,
                question=_build_question,
                reverse=shop.refund_order,
            ),
        ],
    )
