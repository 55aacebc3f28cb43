"""GurtOS Settings, the phone switch, and GNOME's Settings."""

import re
import socket
import ssl

import pytest
from guest_screen import SHELL
from network_box import NetworkBox
from personal_box import (
    APP,
    HOME,
    OWNER,
    create_sample_directory,
    is_reachable,
    set_network_open,
    start_program,
)

from box import __version__

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3000)]

CALL_THE_MODEL = """
curl -f "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \\
    -H 'anthropic-version: 2023-06-01' --json '{
        "model": "claude-sonnet-4-6", "max_tokens": 9,
        "messages": [{"role": "user", "content": "Hi"}]
    }'
"""


def restrict_agent_directories(screen, directory):
    screen.find_widget(re.compile("^Any folder in your home"))
    screen.press("Choose Folders…")
    screen.find_widget("Choose Folders")
    screen.press_keys("ctrl+l")
    screen.type_text("/")
    # Typing the rest would race with the field's completion.
    screen.fill(re.compile("^/"), directory)
    screen.find_widget(re.compile(f"^{directory}/?$"), state="editable")
    screen.save_screenshot("choose-folders")
    screen.press_keys("ret")
    screen.find_widget(re.compile("^Only these"))
    screen.save_screenshot("permissions")


def add_key(box, screen, key):
    start_program(box, "gurtos-app --settings keys")
    screen.press("Add Key…")
    screen.find_widget("Key", state="focused")
    screen.type_text(key)
    screen.press_keys("ret")
    screen.find_widget("Remove ANTHROPIC_API_KEY")
    screen.save_screenshot("keys")


def test_settings_restrict_directories_and_store_an_api_key(box, screen, model_key):
    allowed, other = f"{HOME}/Pictures", create_sample_directory(box, f"{HOME}/diary")
    box.run_shell("curl -sf -X DELETE 127.0.0.1:7700/api/vault/ANTHROPIC_API_KEY")
    screen.select_program(SHELL).press_keys("meta_l+a")
    screen.click("GurtOS Settings", "label")
    try:
        restrict_agent_directories(screen.select_program(APP), allowed)
        assert box.call_api("GET", "/settings")["agentFolders"] == [allowed]
        add_key(box, screen, model_key)
        inside = create_sample_directory(box, f"{allowed}/scans")
        assert box.get_task(box.finish_task(CALL_THE_MODEL, folder=inside))["costCents"] > 0

        tasks = box.call_api("GET", "/tasks")
        start_program(box, f"gurtos-app --new {other}")
        screen.find_widget("Describe the work", state="focused")
        screen.type_text("Read")
        screen.press_keys("ctrl+ret")
        screen.find_widget(re.compile(f"{other}: it is not in one of"))
        screen.save_screenshot("refused")
        assert box.call_api("GET", "/tasks") == tasks
    finally:
        box.call_api("PATCH", "/settings", {"agentFolders": []})


def read_pairing_code(screen):
    screen.press(re.compile("^It is mine"))
    screen.press("Show Pairing Code")
    screen.find_widget(re.compile("open https://10.0.2.15:7700 on it"))
    screen.save_screenshot("pairing")
    return screen.find_widget(re.compile(r"^\w{4}-\w{4}-\w{4}$")).name


def test_phone_can_keep_a_task_only_while_network_access_is_enabled(box, screen):
    directory = create_sample_directory(box, f"{HOME}/bills")
    task = box.finish_task("echo 12 >total", folder=directory)
    assert not is_reachable(box)
    start_program(box, "gurtos-app --settings devices")
    screen.select_program(APP).press("Let phones connect")
    box.wait_for_command("curl -s 127.0.0.1:7700/api/network | jq -e .open")
    box.run_shell("systemctl reload nftables; systemctl restart nftables")
    phone = NetworkBox(box.guest.machine, box.guest.api_port)
    assert phone.call_api(f"/tasks/{task}/keep", {})["code"] == "unauthenticated"
    code = read_pairing_code(screen)
    phone.token = phone.call_api("/pair", {"code": code, "name": "Phone"})["token"]
    assert phone.call_api(f"/tasks/{task}/keep", {}) == {
        "kept": [{"path": "total", "change": "added"}]
    }
    assert box.host.file(f"{directory}/total").user == OWNER

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection(("127.0.0.1", phone.port), 120)) as stream:
        headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {phone.token}\r\n"
        stream.sendall(f"GET /api/log/stream HTTP/1.1\r\n{headers}\r\n".encode())
        assert b" 200 " in stream.recv(100)
        set_network_open(box, False)
        box.wait_for_command(
            "! ss -H state established '( sport = 7700 and dst 10.0.2.2 )' | grep ."
        )
    assert not is_reachable(box)


def test_device_name_from_settings_applies_immediately(box, screen):
    start_program(box, "gnome-control-center system about")
    screen.select_program("gnome-control-center").find_widget(f"GurtOS Personal {__version__}")
    screen.tab_to_field("Device Name")
    screen.press_keys("ctrl+a")
    screen.type_text("Kitchen Laptop")
    screen.find_widget("Kitchen Laptop")
    screen.save_screenshot("about")
    screen.press_keys("ret")
    box.wait_for_command("curl -s 127.0.0.1:7700/api/health | grep kitchen-laptop")
