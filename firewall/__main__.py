"""Prints /etc/nftables.conf: `python -m firewall server debug`."""

import argparse

from firewall.inbound import PROFILE_RULE_FILES, build_inbound_rules

parser = argparse.ArgumentParser(prog="python -m firewall", description=__doc__)
parser.add_argument("profiles", nargs="+", choices=PROFILE_RULE_FILES)
print(build_inbound_rules(parser.parse_args().profiles), end="")
