"""The keys of upstream Eliza's and OpenClaw's files that are not ours, and what becomes of each.

A key that governs where data goes, who is heard, or a credential belongs here. To obey one, move
it from `IGNORED` to `OBEYED`, or to the schema if it gives no setting.

In a pattern `*` is any name, and `a|b` is either. A pattern may start with:

    <agent>      the running agent's entry, then `agents.defaults`
    <model>      the primary model's entry under `agents.defaults.models`
    <provider>   an entry of `models.providers` that we have a plugin for
    <other>      any other entry there
    <connector>  the section of a connector that we ship
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..._contracts.catalog import CHANNELS, CLOUD_FLAG
from ..._contracts.core_settings import REASONING_EFFORTS


class Obeyed(NamedTuple):
    """A key that gives `setting`, in which `{}` is the provider's or the connector's prefix.

    `read` returns the setting's value, or None if the key's value gives none. A key that `closes`
    something outranks our own keys, and the others yield to them.
    """

    pattern: str
    setting: str
    read: Callable[[Any], object] = lambda value: value
    closes: bool = False


def is_in_use(value: object) -> bool:
    is_off = isinstance(value, Mapping) and value.get("enabled") is False
    return not is_off and value not in ("", [], {})


class Ignored(NamedTuple):
    """Keys, separated by spaces, that share one warning. `advice` says what to write instead."""

    patterns: str
    advice: str
    when: Callable[[Any], bool] = is_in_use


def _words(meanings: Mapping[str, object]) -> Callable[[Any], object]:
    return lambda value: meanings.get(str(value).strip().lower())


def _credential(value: object) -> object:
    """OpenClaw takes the bare name of a variable for a key."""
    is_name = isinstance(value, str) and re.fullmatch(r"[A-Z][A-Z0-9_]*_(KEY|TOKEN)", value)
    return f"${{{value}}}" if is_name else value


_EFFORTS = {"off": "none"} | {effort: effort for effort in REASONING_EFFORTS}
_PROTOCOLS = {"openai-completions": "chat", "openai-responses": "responses"}
_NATIVE_APIS = ("anthropic-messages", "google-generative-ai", "ollama")

OBEYED = (
    Obeyed("<provider>.baseUrl|baseURL", "{}_BASE_URL"),
    Obeyed("<provider>.apiKey", "{}_API_KEY", _credential),
    Obeyed("<provider>.api", "{}_PROTOCOL", _words(_PROTOCOLS)),
    Obeyed("models.small", "ELIZAOS_CLOUD_SMALL_MODEL"),
    Obeyed("models.large", "ELIZAOS_CLOUD_LARGE_MODEL"),
    Obeyed("<model>.params.temperature", "MODEL_TEMPERATURE"),
    Obeyed("<model>.params.maxTokens", "MODEL_MAX_TOKENS"),
    Obeyed("<agent>.params.temperature", "MODEL_TEMPERATURE"),
    Obeyed("<agent>.params.maxTokens", "MODEL_MAX_TOKENS"),
    Obeyed("<agent>.thinkingDefault", "MODEL_REASONING_EFFORT", _words(_EFFORTS)),
    Obeyed("<connector>.dm.allowFrom", "{}_ALLOW_FROM"),
    Obeyed("<connector>.dm.enabled", "{}_DM_POLICY", _words({"false": "disabled"}), closes=True),
    Obeyed("cloud.inferenceMode", CLOUD_FLAG, _words({"byok": False, "local": False}), closes=True),
    Obeyed("cloud.services.inference", CLOUD_FLAG, _words({"false": False}), closes=True),
    Obeyed(
        "serviceRouting.llmText.transport",
        CLOUD_FLAG,
        _words({"direct": False, "remote": False}),
        closes=True,
    ),
)

IGNORED = (
    # Where data goes
    Ignored(
        "<other>",
        "Rename it to openai, anthropic or ollama, whichever API the server speaks, "
        "and name its model to match, as in openai/MODEL.",
    ),
    Ignored(
        "<provider>.api",
        "Each provider speaks its own API, so put the server under the provider whose API it has.",
        when=lambda api: api not in (*_PROTOCOLS, *_NATIVE_APIS),
    ),
    Ignored(
        "<provider>.headers|request models.providers.*.models.*.baseUrl|headers",
        "Only the provider's baseUrl and apiKey are used. Have a proxy at baseUrl add the rest.",
    ),
    Ignored("proxy models.proxy <connector>.proxy", "Set HTTPS_PROXY in the environment."),
    Ignored(
        "model serviceRouting.llmText.backend|primaryModel|remoteApiBase models.bedrockDiscovery",
        'Write agents.defaults.model.primary: "PROVIDER/MODEL", '
        "and a server's address in models.providers.PROVIDER.baseUrl.",
    ),
    Ignored(
        "<agent>.imageModel media.vision tools.media",
        "Images go to the chat's provider. To keep them back, write features.vision: false.",
    ),
    Ignored(
        "<agent>.memorySearch memory serviceRouting.embeddings",
        "Choose who embeds the history with env.ELIZA_RECALL_EMBEDDER.",
    ),
    Ignored(
        "database.pglite session.store",
        "History is kept in the state folder. Set ELIZA_STATE_DIR in the environment to move it.",
    ),
    Ignored(
        "deploymentTarget cloud.runtime gateway.remote",
        "The agent runs where you start it. Run `eliza start` on the machine that should host it.",
    ),
    Ignored("logging.file diagnostics.otel", "Logs go to standard error. Redirect that."),
    Ignored(
        "logging.redactPatterns",
        "Secrets are masked by value. Put each under env, with a name that ends in _SECRET.",
    ),
    # Who is heard, and what they may do
    Ignored("|".join(CHANNELS), "Move the section into connectors."),
    Ignored("agent identity agents.entries", "Describe the agent in agents.list[0]."),
    Ignored("connectors|channels.defaults", "Repeat its fields in each connector's section."),
    Ignored(
        "<connector>.accounts",
        "A connector has one account. Move that account's fields up into the connector's section.",
    ),
    Ignored(
        "<connector>.guilds|channels|rooms|requireMention",
        "List the ids of groups in groupAllowFrom, and narrow them with "
        'groups: {"ID": {enabled, requireMention}}.',
        when=lambda rules: bool(rules) and not isinstance(rules, str | list),  # Ours are lists.
    ),
    Ignored(
        "<connector>.dms|direct|allowedRoles|allowBots|autoJoin|autoJoinAllowlist accessGroups "
        "<connector>.dm.groupEnabled|groupChannels roles commands.allowFrom|ownerAllowFrom "
        "tools.elevated",
        "List the owners' ids in the connector's allowFrom, and other people's in groupAllowFrom.",
    ),
    Ignored(
        "bindings broadcast routing session.sendPolicy",
        "One agent answers on every connector. Limit it with the connector's dmPolicy, groupPolicy "
        "and groups, and give any other agent a file of its own.",
    ),
    Ignored(
        "session.scope|dmScope|identityLinks", "Each chat has a history of its own. Remove this."
    ),
    Ignored(
        "tools.allow|deny|profile|exec <agent>.tools <connector>.tools|actions approvals "
        "plugins.slots",
        "Owners may run every action that a plugin offers. List unwanted plugins in plugins.deny.",
    ),
    Ignored(
        "plugins.enabled",
        "List the unwanted plugins in plugins.deny, or start with --safe.",
        when=lambda enabled: enabled is False,
    ),
    Ignored(
        "<agent>.skills",
        'Name the wanted skills in skills.allowBundled, or add "agent-skills" to plugins.deny.',
        when=lambda names: True,
    ),
    Ignored(
        "<agent>.sandbox.docker",
        "The sandbox guards secrets, and has no container. Run Eliza itself in one.",
    ),
    Ignored(
        "gateway.port|bind|customBindHost|auth|tls|tailscale|trustedProxies hooks",
        "For an HTTP server, write env.ELIZA_PORT, env.ELIZA_API_BIND and env.ELIZA_API_TOKEN.",
    ),
    # Credentials
    Ignored(
        "auth secrets linkedAccounts env.shellEnv",
        'No login, key store or shell is asked. Write each key as env.NAME, or as "${NAME}".',
    ),
    Ignored(
        "<provider>.auth",
        "Only API keys are sent. Write one in apiKey.",
        when=lambda mode: mode not in ("api-key", "token"),
    ),
    Ignored(
        "<connector>.tokenFile|password|userToken|authDir|sessionPath",
        "Write the token that the connector's README names in its section, such as botToken.",
    ),
    Ignored("skills.entries.*.apiKey|env", "Write the variables that a skill requires under env."),
)
