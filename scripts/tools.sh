# shellcheck shell=bash
# Installs tools for examples/run, tests/run and .ci/run, which source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
tools=$target/tools

# python_tools NAME PACKAGE...
# Makes $tools/NAME a virtual environment that holds the packages. Needs no root.
python_tools() {
    local home=$tools/$1
    shift
    [[ -f $home/installed && $(<"$home/installed") == "$home $*" ]] && return
    echo "installing $* into $home"
    rm -rf "$home"
    if python3 -m pip --python python3 --version >/dev/null 2>&1; then
        # Debian ships venv without the means to give it a pip of its own.
        python3 -m venv --without-pip "$home"
        python3 -m pip --python "$home/bin/python" install --quiet "$@"
    elif python3 -m venv "$home"; then
        "$home/bin/python" -m pip install --quiet "$@"
    else
        echo "cannot install $*: this Python has neither pip nor a working venv" >&2
        return 1
    fi
    echo "$home $*" >"$home/installed"
}

# system_packages PACKAGE...
# Installs the Debian packages that are missing. Fails where that takes rights we lack.
system_packages() {
    local package missing=() sudo=()
    command -v apt-get >/dev/null || return 1
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        sudo -n true 2>/dev/null || return 1
        sudo=(sudo -n)
    fi
    echo "installing ${missing[*]}"
    "${sudo[@]}" apt-get update -qq &&
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}
