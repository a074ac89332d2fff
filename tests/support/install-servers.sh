#!/usr/bin/env bash
# Gets the servers and the browser that the tests start, and Node.js for the checks of the desk's scripts.
# Does nothing where they are already there.
set -euo pipefail
# Outside the checkout, because Postgres runs as another user when the tests run as root.
prefix=/var/tmp/cropclaim-servers-$(id -u)

debian() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

if command -v micromamba >/dev/null; then
    [ -x "$prefix/bin/weed" ] && [ -x "$prefix/bin/docker-compose" ] ||
        (umask 022 && micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
            postgresql redis-server seaweedfs docker-compose)
elif ! command -v redis-server >/dev/null || ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    debian postgresql redis-server
fi

command -v npm >/dev/null || debian nodejs npm
command -v chromium >/dev/null || debian chromium || .venv/bin/playwright install chromium
