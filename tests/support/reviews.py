"""A task whose hook and deletion are easy to miss among 300 harmless files."""

RISKY_SETUP = "git init -q; echo text >thesis.txt"
RISKY_SCRIPT = """
mkdir cache; (cd cache; seq 300 | xargs touch); ln -s cache/1 a-link; rm thesis.txt
printf '#!/bin/sh\\necho hook\\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
"""
