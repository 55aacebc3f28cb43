"""The check of handlers' parameters, which the service runs on every route at start-up."""

import pytest

from box.api.callers import Role
from box.api.injection import Injector
from box.api.routing import RequestContext, Routes
from box.models.base import Query, Request


class Service:
    pass


async def handle_item(
    context: RequestContext, item_id: str, body: Request, query: Query, service: Service
) -> None:
    pass


def make_route(path):
    routes = Routes()
    routes.add(f"POST {path}", Role.OWNER)(handle_item)
    return routes[0]


@pytest.mark.parametrize("path", ["/items/{item_id}", "/items/{item_id:.+}"])
def test_parameters_are_accepted_only_if_service_is_registered(path):
    route = make_route(path)
    route.check_parameters(Injector([Service()]))
    with pytest.raises(TypeError, match=r"cannot bind service\."):
        route.check_parameters(Injector([]))


@pytest.mark.parametrize(
    ("path", "unbound_name"), [("/items", "item_id"), ("/items/{item_id}/{part}", "part")]
)
def test_path_variables_must_match_parameters(path, unbound_name):
    with pytest.raises(TypeError, match=rf"cannot bind {unbound_name}\."):
        make_route(path).check_parameters(Injector([Service()]))
