"""Finds the changes to an OpenAPI document that would break a client of the released one."""

_DOCUMENTATION_KEYS = {"description", "examples", "info"}
_LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems"}
_UPPER_BOUNDS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems"}
_CONSTRAINTS = _LOWER_BOUNDS | _UPPER_BOUNDS | {"pattern", "enum", "const"}


def find_breaking_changes(released, current):
    """Yield one line for each incompatibility of the document `current` with `released`."""
    yield from _compare_nodes(released["paths"], current["paths"], "paths", is_request=True)
    request_schemas = _find_request_schemas(released)
    for name, schema in released["components"]["schemas"].items():
        current_schema = current["components"]["schemas"].get(name)
        yield from _compare_nodes(schema, current_schema, name, is_request=name in request_schemas)


def _find_request_schemas(document):
    """Return the names of the schemas that request bodies refer to, directly or not."""
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    pending, names = [operation.get("requestBody") for operation in operations], set()
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            if (name := node.get("$ref", "").rpartition("/")[2]) and name not in names:
                names.add(name)
                pending.append(document["components"]["schemas"][name])
    return names


def _compare_nodes(released, current, location, *, is_request):
    if not (isinstance(released, dict) and isinstance(current, dict)):
        if released != current:
            yield f"{location}: was {released!r}, is {current!r}"
        return
    # Below `properties`, the keys are field names and not JSON Schema keywords.
    if location.endswith(" properties"):
        for name, schema in released.items():
            yield from _compare_nodes(
                schema, current.get(name), f"{location} {name}", is_request=is_request
            )
        return
    for key in sorted((released.keys() | current.keys()) - _DOCUMENTATION_KEYS):
        old, new, key_location = released.get(key), current.get(key), f"{location} {key}"
        if key == "parameters":
            yield from _compare_parameters(old, new, key_location)
        elif key == "required" or key in _CONSTRAINTS:
            if not _is_constraint_compatible(key, old, new, is_request=is_request):
                yield f"{key_location}: was {old!r}, is {new!r}"
        elif key == "anyOf" and old:
            yield from _compare_alternatives(old, new or [], key_location, is_request=is_request)
        elif key in released:
            yield from _compare_nodes(old, new, key_location, is_request=is_request)


def _is_constraint_compatible(key, old, new, *, is_request):
    if key == "required":
        old_names, new_names = (
            {True} if value is True else set(value or []) for value in (old, new)
        )
        return new_names <= old_names if is_request else old_names <= new_names
    if old is None or new is None:
        return new is None or not is_request
    if key == "enum":
        return set(old) <= set(new)
    if key in _LOWER_BOUNDS:
        return new <= old
    return new >= old if key in _UPPER_BOUNDS else new == old


def _compare_alternatives(released, current, location, *, is_request):
    for schema in released:
        if all(
            any(_compare_nodes(schema, other, location, is_request=is_request)) for other in current
        ):
            yield f"{location}: no alternative is compatible with {schema!r}"


def _compare_parameters(released, current, location):
    remaining = {parameter["name"]: parameter for parameter in current or []}
    for parameter in released or []:
        name = parameter["name"]
        yield from _compare_nodes(
            parameter, remaining.pop(name, None), f"{location} {name}", is_request=True
        )
    for name, parameter in remaining.items():
        if parameter["required"]:
            yield f"{location} {name}: is new and required"
