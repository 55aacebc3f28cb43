"""Dependency injection: passes a handler the services that its parameters are annotated with."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any


class Injector:
    def __init__(self, services: Iterable[object]) -> None:
        self._services = {type(service): service for service in (self, *services)}

    def has_service(self, annotation: object) -> bool:
        return annotation in self._services

    def bind_services[T](self, function: Callable[..., T]) -> Callable[..., T]:
        """Return `function` with each parameter whose type is a service bound to that service."""
        annotations: dict[str, Any] = inspect.get_annotations(function)
        annotations.pop("return", None)
        services = {
            name: self._services[annotation]
            for name, annotation in annotations.items()
            if self.has_service(annotation)
        }
        return partial(function, **services)
