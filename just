#!/bin/sh
# Installs what is missing on Debian 12 or 13, then runs the Justfile.
set -eu

# Host packages for the service and its tests.
SERVICE_PACKAGES="
    acl attr btrfs-progs bubblewrap chromium curl diffutils e2fsprogs fonts-inter git iproute2 jq
    less libseccomp2 mount nftables openssl poppler-utils python3-venv rsync util-linux
"
# Host packages for building and booting the image. The others are in the tools tree (tools/toolstree.py).
IMAGE_PACKAGES="ca-certificates debian-archive-keyring iputils-ping mmdebstrap openssh-client"
# Host packages for the benchmark's peers. One also needs Node.js 26, which Debian lacks.
BENCH_PACKAGES=
[ "${1-}" != bench ] || BENCH_PACKAGES="ripgrep socat"

[ "$(id -u)" = 0 ] || exec sudo -- "$0" "$@"
cd "$(dirname "$(readlink -f "$0")")"
umask 022
export GURTOS_CACHE="${GURTOS_CACHE:-/var/cache/gurtos}"
JUST_TREE="$GURTOS_CACHE/just"
PYTHON_VERSION=$(cat .python-version)

install_packages() {
    missing=
    for package in $SERVICE_PACKAGES $IMAGE_PACKAGES $BENCH_PACKAGES; do
        dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing$missing" >&2
    # Ignore an unreachable source. The install fails if it needed that source.
    apt-get update -qq || true
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
}

# Prints the real path of the machine's Python, if it has the right version and can make a venv.
# A pyenv shim is in root's home, which a task's account cannot enter.
find_python() {
    "python$PYTHON_VERSION" -c 'import ensurepip, os, sys; print(os.path.realpath(sys._base_executable))' 2>/dev/null
}

# Prints the path of the pinned Python, after installing it if necessary.
install_python() {
    prefix="$GURTOS_CACHE/python-$(sha256sum <tools/interpreter/conda-lock.json | cut -c-12)"
    if [ ! -e "$prefix/installed" ]; then
        echo "Installing Python $PYTHON_VERSION in $prefix" >&2
        rm -rf "$prefix"
        tools/interpreter/install "$prefix" >&2 || return
        touch "$prefix/installed"
    fi
    echo "$prefix/bin/python$PYTHON_VERSION"
}

install_venv() {
    python=$(find_python || install_python)
    inputs=$({ pwd; echo "$python"; "$python" -V; cat pyproject.toml requirements-dev.txt; } | sha256sum)
    [ "$inputs" != "$(cat .venv/inputs 2>/dev/null)" ] || return 0
    echo "Installing the Python packages in .venv" >&2
    # A new venv has no packages that the lock has dropped, and no link to an earlier interpreter.
    "$python" -m venv --clear .venv
    .venv/bin/python -m pip install --quiet --no-deps --require-hashes -r requirements-dev.txt
    .venv/bin/python -m pip install --quiet --no-deps --no-build-isolation -e .
    echo "$inputs" >.venv/inputs
}

# Debian 12 has no `just`, so both releases run Debian 13's with its own C library.
install_just() {
    [ ! -d "$JUST_TREE" ] || return 0
    echo "Fetching just from Debian 13" >&2
    rm -rf "$JUST_TREE.partial"
    mmdebstrap --quiet --variant=extract --include=just trixie "$JUST_TREE.partial"
    mv "$JUST_TREE.partial" "$JUST_TREE"
}

mkdir -p "$GURTOS_CACHE"
(
    flock 9
    install_packages
    install_venv
    install_just
) 9>"$GURTOS_CACHE/setup.lock" >&2

[ $# -gt 0 ] || set -- --list --unsorted
libraries=$(echo "$JUST_TREE"/usr/lib/*-linux-gnu)
exec "$libraries"/ld-linux-*.so.? --library-path "$libraries" "$JUST_TREE/usr/bin/just" "$@"
