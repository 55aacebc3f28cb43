"""The OpenAPI document is whole and true, and no request made from it is a server error."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis

from box.api.routes import list_api_routes

# Real ids, most of the time, so that requests get past "not found".
CONFIGURATION = """
[dictionaries]
tasks.values = ["{layer}", "{folder_task}"]
names.values = ["home"]
[parameters]
"path.task_id" = {{ dictionary = "tasks", probability = 0.7 }}
"path.name" = {{ dictionary = "names", probability = 0.7 }}
"""


def test_document_is_valid_and_contains_every_route(box):
    document = box.get("/api/openapi.json")
    schemathesis.openapi.from_dict(document).validate()
    operations = {
        (method.upper(), path): operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    assert operations.keys() == {(route.method, route.path) for route in list_api_routes()}
    assert len({operation["operationId"] for operation in operations.values()}) == len(operations)
    assert all(operation["description"] for operation in operations.values())
    assert "budgetCents" in document["components"]["schemas"]["NewTask"]["properties"]


def test_manual_lists_every_route_and_setting(box):
    docs = Path(__file__).parents[2] / "docs"
    rows = re.findall(r"^\| `([A-Z, ]+) (/api/[^`?]*)", (docs / "api.md").read_text(), re.MULTILINE)
    listed = {
        (m, re.sub("[A-Z]+", "", path)) for methods, path in rows for m in methods.split(", ")
    }
    assert listed == {
        (route.method, re.sub("{.*?}", "", route.path)) for route in list_api_routes()
    }
    manual = (docs / "access.md").read_text()
    assert [key for key in box.get("/api/settings") if f"`{key}`" not in manual] == []


@pytest.mark.slow
def test_generated_requests_get_no_server_error(dedicated_box, directory, scratch_directory):
    """The box is this test's own, with no network and no model key, so no agent can run."""
    tasks = {
        "layer": dedicated_box.complete_task("echo a > a"),
        "folder_task": dedicated_box.complete_task("echo b > b", folder=directory),
    }
    (scratch_directory / "schemathesis.toml").write_text(CONFIGURATION.format(**tasks))
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    result = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", "--no-color"),
            f"http://127.0.0.1:{dedicated_box.port}/api/openapi.json",
            *("--seed=1", "--max-examples=50", "--phases=coverage,fuzzing", f"--checks={checks}"),
            *("--generation-database=none", "--suppress-health-check=all"),
            "--exclude-path=/api/log/stream",  # it never ends
            "--generation-with-security-parameters=false",
            "--request-timeout=120",
        ],
        cwd=scratch_directory,
        capture_output=True,
        text=True,
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert dedicated_box.get("/api/health")["ok"]
