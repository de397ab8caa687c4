# PostgreSQL with pgvector. ELIZA_TEST_POSTGRES is a superuser's URL, and ELIZA_TEST_POSTGRES_BIN
# is the folder of the programs, for the tests that stop and start a cluster of their own.

mkdir "$scratch/data"
unprivileged=()
if ((EUID == 0)); then
    # PostgreSQL refuses to run as root.
    unprivileged=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
    chmod a+x "$scratch_root" "$scratch"
    chown nobody "$scratch/data"
    # The checkout may be in root's home, and the programs cannot be moved once installed.
    "${unprivileged[@]}" test -x "$cache" || cache=$scratch
fi
mask=$(umask)
umask 022
from_conda postgresql pgvector
umask "$mask"

port=$(free_port)
password=$("$venv/bin/python" -c 'import secrets; print(secrets.token_hex(16))')
export ELIZA_TEST_POSTGRES=postgresql://test:$password@127.0.0.1:$port/postgres
export ELIZA_TEST_POSTGRES_BIN=$cache/conda/bin

install -m 644 <(echo "$password") "$scratch/password"
isolated "${unprivileged[@]}" "$ELIZA_TEST_POSTGRES_BIN/initdb" --pgdata "$scratch/data" \
    --username test --pwfile "$scratch/password" --auth scram-sha-256 --encoding UTF8 \
    --locale C.UTF-8 --no-sync >>"$scratch/log" 2>&1
rm "$scratch/password"

# On SIGTERM it would wait for its last client to leave. On SIGINT it does not.
# shellcheck disable=SC2016
serve bash -c '"$@" & trap "kill -INT $!" TERM; wait; wait' - \
    "${unprivileged[@]}" "$ELIZA_TEST_POSTGRES_BIN/postgres" -D "$scratch/data" \
    -h 127.0.0.1 -p "$port" -k '' -c fsync=off -c max_connections=200
wait_until isolated "$ELIZA_TEST_POSTGRES_BIN/pg_isready" --dbname "$ELIZA_TEST_POSTGRES"
