import subprocess
import sys
from pathlib import Path


def test_a_small_soak_has_no_data_loss_or_leaks():
    options = ["--on=btrfs", "--tasks=48", "--at-once=8", "--kills=2", "--time-limit=2"]
    argv, repository = [sys.executable, "-m", "tools.soak", *options], Path(__file__).parents[1]
    report = subprocess.check_output(argv, cwd=repository, text=True)
    rows = dict(line.strip().split("  ", 1) for line in report.splitlines()[1:])
    assert rows["tasks"].split()[0] == "48"
    assert rows["kills"].strip().startswith("2,")
    assert "keep" in rows["decisions"]
