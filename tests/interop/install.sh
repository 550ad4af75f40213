# Installs a peer from its pins, for scripts that source this from the root of the checkout.
export SPINDLE_PEERS="${SPINDLE_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/spindle/peers}"
export PATH="$PATH:/usr/sbin:/sbin"

# The copy of the pins is made last, so an interrupted or outdated installation is done again.
need_peer() {
    pins="tests/interop/pins/$1.txt"
    venv="$SPINDLE_PEERS/$1"
    cmp -s "$pins" "$venv/pins.txt" && return
    echo "Installing $1 in $venv"
    "${PYTHON:-python3}" -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$pins"
    cp "$pins" "$venv/pins.txt"
}
