# Run these as `sudo ./just RECIPE`, which first installs what they need.

set positional-arguments

export PATH := justfile_directory() / ".venv/bin:" + env("PATH")

compile := "uv pip compile --quiet --upgrade --universal --generate-hashes --no-header --no-annotate --python-version " + trim(read(".python-version"))

# Install Server, or `personal`, on a virtual disk, once, and boot it
vm *ARGS:
    @python -m tools.vm "$@"

# Build an edition's ISO in mkosi.output/; --debug adds SSH
iso EDITION *ARGS:
    @python -m tools.iso "$@"

# Write a seed volume for an unattended install: --disk DISK [--name NAME] [--feed URL] [--encryption KIND]
seed *ARGS:
    @python -m tools.seed "$@"

# Build the ISOs and a signed update feed: VERSION --feed URL --key FILE --boot-key FILE
release *ARGS:
    @python -m tools.release "$@"

# Run a task, diff, Keep and Undo on a sample directory, with no VM and no key
demo:
    @python -m tools.demo

# Run every check and test, but the slow image tests
test: check && (test-image "-m" "not slow")
    printf '%s\n' tools.desktop tools.agent_packages tools.released_version tools.forwarders | xargs -n 1 -P 0 python -m
    pytest tests -n 2 --dist worksteal

# Run all of `test`, then the slow image tests: updates, faults, other hardware, Personal
test-all: test (iso "personal") (iso "personal" "--debug") (test-image "-m" "slow")

# Run the checks and the quick tests
quick: check
    python -m tools.forwarders
    python -m tools.released_version
    pytest tests -n 2 --dist worksteal -m "not slow"

# Fuzz the parsers at length, with fresh seeds; arguments go to pytest
fuzz *ARGS:
    pytest tests/fuzz -n 2 --hypothesis-profile fuzz "$@"

# Check lint, format, types and layers
check:
    ruff check .
    ruff format --check .
    mypy
    lint-imports

# Build the ISOs and test them under QEMU; arguments go to pytest
test-image *ARGS:
    python -m tools.iso server --debug
    python -m tools.iso server
    cd image-tests && TMPDIR=/var/tmp pytest "$@"

# Build Personal's debug ISO and use its desktop under QEMU; arguments go to pytest
test-personal *ARGS: (iso "personal" "--debug")
    cd image-tests && TMPDIR=/var/tmp pytest personal "$@"

# Run the benchmarks
bench *ARGS:
    @python -m bench "$@"

# Run 2,000 tasks, 50 concurrently, while killing the box, and check for data loss and leaks
soak *ARGS:
    @python -m tools.soak "$@"

# Take the portal's and the app's screenshots for the README; --all DIR takes every screen
screenshots *ARGS:
    @python -m tools.screenshots "$@"
    @python -m tools.app_screenshots "$@"

# Lock Python and every Python package at its latest release
lock:
    {{ compile }} pyproject.toml -o requirements.txt
    @# The stubs ask for PyGObject, which mypy does not need and the host cannot compile.
    {{ compile }} pyproject.toml --group dev -c requirements.txt --no-emit-package pygobject --no-emit-package pycairo -o requirements-dev.txt
    {{ compile }} --group desktop --no-deps -o requirements-desktop.txt
    {{ compile }} --group bootstrap -o tools/interpreter/requirements-bootstrap.txt
    {{ compile }} --group meson -o tools/interpreter/requirements-meson.txt
    python tools/interpreter/conda.py lock
