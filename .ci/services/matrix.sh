# Synapse, with open registration and the admin `admin`, whose password is the same.
# ELIZA_TEST_MATRIX is its base URL.

from_pip matrix-synapse

port=$(free_port)
export ELIZA_TEST_MATRIX=http://127.0.0.1:$port
synapse=("$cache/pip/bin/python" -m synapse.app.homeserver --config-path "$scratch/generated.yaml")

# It would put its log file in the working directory.
(cd "$scratch" && isolated "${synapse[@]}" --generate-config --server-name localhost \
    --data-directory "$scratch" --report-stats=no >>log 2>&1)

# As generated, it would federate and trust an outside key server.
cat >"$scratch/override.yaml" <<YAML
listeners:
  - {port: $port, bind_addresses: [127.0.0.1], type: http, tls: false, resources: [{names: [client]}]}
trusted_key_servers: []
federation_domain_whitelist: []
send_federation: false
report_stats: false
url_preview_enabled: false
push: {enabled: false}
bcrypt_rounds: 4
enable_registration: true
enable_registration_without_verification: true
# The test that wants a rate limit sets one for its own user.
rc_message: &plenty {per_second: 1000, burst_count: 1000}
rc_registration: *plenty
rc_room_creation: *plenty
rc_login: {address: *plenty, account: *plenty}
rc_joins: {local: *plenty}
rc_invites: {per_room: *plenty, per_user: *plenty, per_issuer: *plenty}
YAML

serve "${synapse[@]}" --config-path "$scratch/override.yaml"
wait_until bash -c ": </dev/tcp/127.0.0.1/$port"
isolated "$cache/pip/bin/register_new_matrix_user" --config "$scratch/generated.yaml" \
    --user admin --password admin --admin "$ELIZA_TEST_MATRIX" >>"$scratch/log" 2>&1
