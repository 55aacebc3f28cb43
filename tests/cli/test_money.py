"""Cost, budgets and purchases, as the terminal shows them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

MODEL = "claude-sonnet-4-5"
CALL_MODEL = f"""curl -sf "$ANTHROPIC_BASE_URL/v1/messages" -H 'content-type: application/json' \\
    -d '{json.dumps({"model": MODEL, "max_tokens": 20_000, "messages": []})}' >/dev/null"""
BUY = """curl -sf --unix-socket "$BOX_SOCKET" http://box/call \\
    -d '{"tool": "shopping_buy", "input": {"item": "paper"}}' >/dev/null"""


class ProviderHandler(BaseHTTPRequestHandler):
    """Every response costs 30 cents, or less if `max_tokens` was lowered."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        usage = {"input_tokens": 0, "output_tokens": request.get("max_tokens", 0)}
        body = json.dumps({"type": "message", "model": MODEL, "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def provider():
    with HTTPServer(("127.0.0.1", 0), ProviderHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_cost_updates_live_and_a_budget_increase_needs_approval(own_cli, provider):
    assert "box vault set ANTHROPIC_API_KEY" in own_cli("run", "Tidy up", exit_code=2).err
    own_cli("vault", "set", "ANTHROPIC_API_KEY", stdin=b"sk-test")
    own_cli("vault", "set", "ANTHROPIC_BASE_URL", stdin=provider.encode())
    script = f"{CALL_MODEL}; {CALL_MODEL}; exec sleep 600"
    terminal = own_cli.spawn_terminal("run", script, "--worker", "script", "--budget", "0.20")
    terminal.expect_output("Raise the budget to $0.40?")
    terminal.answer_prompt("OK?", "y")
    terminal.expect_output("$0.38 of $0.40")
    assert "$0.38" in own_cli("tasks").out
    assert "$0.38 of $20.00 in the last 24 hours" in own_cli("status").out
    assert own_cli.run_json("status")["spending"]["spentCents"] == pytest.approx(38, abs=0.5)
    own_cli("undo", own_cli.run_json("show")["id"], "--yes")
    assert "Undone" in terminal.expect_exit(4)


def test_a_purchase_needs_approval_and_undo_reports_the_refund(own_cli):
    terminal = own_cli.spawn_terminal(
        "run", f"curl -s http://blocked.example; {BUY}", "--worker=script"
    )
    terminal.expect_output("Blocked blocked.example", "$6.99")
    terminal.answer_prompt("OK?", "y")
    terminal.expect_output("Placed a test order")
    assert "box undo" in terminal.expect_exit()
    task = own_cli.run_json("show")["id"]
    assert "shopping_buy" in own_cli("show").out
    assert "is reversed" in own_cli("undo", task, "--preview").out
    assert "Refunded $6.99" in own_cli("undo", task, "--yes").out


def test_apps_are_listed_disabled_and_enabled(own_cli):
    assert "shopping  on  test mode" in own_cli("apps").out
    assert "shopping  off" in own_cli("apps", "disable", "Shopping").out
    assert own_cli.run_json("apps", "enable", "shopping")["enabled"]
    own_cli("apps", "enable", "nope", exit_code=5)
