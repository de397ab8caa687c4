from ._storage import StorageContract as StorageContract
