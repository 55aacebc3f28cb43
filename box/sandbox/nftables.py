"""This service instance's chain in the nftables table `inet box`."""

from importlib.resources import files
from string import Template

from box.linux.processes import run_program

PROXY_PORT_RANGE = range(8800, 8900)


def render_chain_rules(tag: str, first_id: int, last_id: int, proxy_port: int) -> bytes:
    ports = f"{PROXY_PORT_RANGE[0]}-{PROXY_PORT_RANGE[-1]}"
    if proxy_port and proxy_port not in PROXY_PORT_RANGE:
        ports += f", {proxy_port}"
    template = Template((files("firewall") / "tasks.nft").read_text())
    rules = template.substitute(
        chain=_get_chain_name(tag), first=first_id, last=last_id, proxy_ports=ports
    )
    return rules.encode()


def load_chain(rules: bytes) -> None:
    run_program("nft", "--file", "-", stdin=rules)


def remove_chain(tag: str) -> None:
    chain = f"chain inet box {_get_chain_name(tag)}"
    run_program("nft", f"add table inet box; add {chain}; flush {chain}; delete {chain}")


def _get_chain_name(tag: str) -> str:
    return f"tasks_{tag}"
