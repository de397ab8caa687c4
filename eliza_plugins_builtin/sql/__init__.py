"""History in SQLite: `eliza.db` in the state folder, or in memory if there is no such folder."""

from eliza_core import Plugin, Runtime, Storage

from ._database import Database
from ._storage import SqliteStorage

__all__ = ["plugin"]


async def _create_storage(runtime: Runtime) -> Storage:
    path = None if runtime.state_dir is None else runtime.state_dir / "eliza.db"
    database = Database(path, warn=lambda text: runtime.set_warning("database", text))
    return SqliteStorage(database, agent=runtime.character.id)


plugin = Plugin(
    name="sql",
    description="Keeps the history of every room in SQLite.",
    priority=Plugin.LAST_RESORT,
    storage=_create_storage,
)
