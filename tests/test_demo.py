import subprocess
import sys
from pathlib import Path


def test_demo_keeps_and_undoes_a_task():
    argv, repository = [sys.executable, "-m", "tools.demo"], Path(__file__).parents[1]
    lines = subprocess.check_output(argv, cwd=repository, text=True).splitlines()
    initial, after_run, after_conflict, after_keep, after_undo = (
        line for line in lines if "receipts/:" in line
    )
    assert initial == after_run == after_conflict == after_undo
    assert "2026-10-03-bakery.txt" in after_keep
    assert any('409 {"conflicts": ["budget.csv"]}' in line for line in lines)
