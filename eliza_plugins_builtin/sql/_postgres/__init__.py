"""The PostgreSQL back end. Importing it needs psycopg.

It uses psycopg's blocking connections from worker threads, since the asynchronous ones run
neither on trio nor on the default event loop of Windows.
"""

from ._storage import PostgresStorage

__all__ = ["PostgresStorage"]
