"""The OpenAPI document, generated from the routes and their models."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from box import __version__
from box.api.callers import Role
from box.api.routing import Route
from box.models.base import Error, Model

type Json = dict[str, Any]

_CALLER_NAMES = {Role.ANONYMOUS: "anyone", Role.DEVICE: "device", Role.OWNER: "owner"}
_DESCRIPTION = (
    "Root and the owner need no token on the box itself. `x-caller` says who may use a route."
)


class _SchemaGenerator(GenerateJsonSchema):
    """Names a model's schema after its `title`, so a renamed class keeps its released name."""

    def normalize_name(self, name: str) -> str:
        for model in _iter_subclasses(Model):
            if model.__name__ == name and (title := model.model_config.get("title")):
                return title
        return super().normalize_name(name)


def _iter_subclasses(model: type[Model]) -> Iterator[type[Model]]:
    for subclass in model.__subclasses__():
        yield subclass
        yield from _iter_subclasses(subclass)


def build_openapi_document(routes: Sequence[Route]) -> Json:
    types: set[tuple[Any, JsonSchemaMode]] = {(Error, "serialization")}
    types |= {(route.body, "validation") for route in routes if route.body}
    types |= {
        (route.return_type, "serialization") for route in routes if not route.response_media_type
    }
    schemas, definitions = TypeAdapter.json_schemas(
        [(type_, mode, TypeAdapter(type_)) for type_, mode in sorted(types, key=str)],
        ref_template="#/components/schemas/{model}",
        schema_generator=_SchemaGenerator,
    )
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _build_operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "GurtOS box", "version": __version__, "description": _DESCRIPTION},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _build_operation(route: Route, schemas: dict[tuple[Any, JsonSchemaMode], Json]) -> Json:
    content = (
        {route.response_media_type: {}}
        if route.response_media_type
        else _build_json_content(schemas[route.return_type, "serialization"])
    )
    operation: Json = {
        "operationId": route.operation_id,
        "description": inspect.getdoc(route.handler) or "",
        "tags": [route.handler.__module__.rpartition(".")[2]],
        "x-caller": _CALLER_NAMES[route.role],
        "security": [] if route.role == Role.ANONYMOUS else [{"token": []}, {}],
        "parameters": [
            *_build_path_parameters(route.path_variables),
            *_build_query_parameters(route.query),
        ],
        "responses": {
            "200": {"description": "Success", "content": content},
            "default": {
                "description": "Error",
                "content": _build_json_content(schemas[Error, "serialization"]),
            },
        },
    }
    if route.body:
        operation["requestBody"] = {
            "required": any(field.is_required() for field in route.body.model_fields.values()),
            "content": _build_json_content(schemas[route.body, "validation"]),
        }
    elif route.request_media_type:
        operation["requestBody"] = {
            "required": True,
            "content": _build_upload_content(route.request_media_type),
        }
    return operation


def _build_path_parameters(names: list[str]) -> list[Json]:
    schema = {"type": "string", "minLength": 1}
    return [{"name": name, "in": "path", "required": True, "schema": schema} for name in names]


def _build_query_parameters(query: type[BaseModel] | None) -> list[Json]:
    model_schema = query.model_json_schema() if query else {}
    required = model_schema.get("required", [])
    return [
        {"name": name, "in": "query", "required": name in required, "schema": _remove_null(schema)}
        for name, schema in model_schema.get("properties", {}).items()
    ]


def _remove_null(schema: Json) -> Json:
    """Remove null from `schema`, because a query string omits the parameter instead."""
    result = {key: value for key, value in schema.items() if value is not None}
    variants = [variant for variant in result.pop("anyOf", []) if variant != {"type": "null"}]
    return result | ({"anyOf": variants} if len(variants) > 1 else next(iter(variants), {}))


def _build_upload_content(media_type: str) -> Json:
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
    return {media_type: {"schema": form if media_type == "multipart/form-data" else file}}


def _build_json_content(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
