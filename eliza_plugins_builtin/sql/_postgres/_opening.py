"""Making a database ready: checking the server, migrating, and looking for pgvector."""

from contextlib import suppress

import psycopg

from eliza_core import StorageError

from ._link import Link
from ._schema import MIGRATIONS
from ._text import lock_key

_OLDEST_SERVER = 13

_SERVER = """SELECT current_setting('server_version_num')::int / 10000,
    current_setting('server_encoding')"""
_TABLES = """SELECT relname::text FROM pg_namespace AS n LEFT JOIN pg_class ON relnamespace = n.oid
    WHERE nspname = 'eliza'"""
_MAY_USE = "SELECT has_schema_privilege('eliza', 'USAGE')"
_PGVECTOR = """SELECT nspname::text FROM pg_extension JOIN pg_namespace AS n ON n.oid = extnamespace
    WHERE extname = 'vector' AND has_schema_privilege(n.oid, 'USAGE')"""
_IS_INSTALLABLE = """SELECT FROM pg_available_extensions
    WHERE name = 'vector' AND installed_version IS NULL"""


def prepare(server: str, link: Link) -> str | None:
    """Bring the schema up to date, all or nothing. Return pgvector's schema, if we may use it."""
    _check_server(server, link)
    with link.transaction(slow=True):
        # Read under the lock, so that of several processes only the first migrates.
        link.run("SELECT pg_advisory_xact_lock(%(key)s::bigint)", key=lock_key("eliza migration"))
        found = _read_version(server, link)
        for version, statements in enumerate(MIGRATIONS[found:], start=found + 1):
            for statement in statements:
                link.run(statement)
            link.run("INSERT INTO eliza_versions VALUES (%(version)s)", version=version)
        if link.run(_IS_INSTALLABLE):
            # Not in our schema: other programs may come to rely on it. It takes a superuser.
            with suppress(psycopg.DatabaseError), link.transaction():
                link.run("CREATE EXTENSION vector SCHEMA public")
        return next((link.quoted(schema) for (schema,) in link.run(_PGVECTOR)), None)


def _check_server(server: str, link: Link) -> None:
    ((version, encoding),) = link.run(_SERVER)
    if version < _OLDEST_SERVER:
        raise StorageError(
            f"{server} is version {version}", remedy=f"Use version {_OLDEST_SERVER} or later."
        )
    if encoding != "UTF8":
        raise StorageError(
            f"The database in {server} has the encoding {encoding}, which cannot hold all text",
            remedy="Create one with `createdb --encoding=UTF8 --template=template0`.",
        )


def _read_version(server: str, link: Link) -> int:
    """Return the version, 0 for a blank schema. Refuse one that we must not write to."""
    tables = {name for (name,) in link.run(_TABLES)}
    if not tables:
        link.run("CREATE SCHEMA eliza")
    if link.run(_MAY_USE) != [(True,)]:
        raise StorageError(
            f"The schema eliza in {server} is closed to this user",
            remedy="Connect as the schema's owner, or name another database in POSTGRES_URL.",
        )
    if tables <= {None}:
        return 0
    if "eliza_versions" not in tables:
        raise StorageError(
            f"The schema eliza in {server} belongs to another program, and was left as it is",
            remedy="Name another database in POSTGRES_URL.",
        )
    ((version,),) = link.run("SELECT max(version) FROM eliza_versions")
    if version > len(MIGRATIONS):
        raise StorageError(
            f"The schema eliza in {server} has version {version}, newer than this release's "
            f"{len(MIGRATIONS)}, and was left as it is",
            remedy="Upgrade eliza-core, or name another database in POSTGRES_URL.",
        )
    return int(version)
