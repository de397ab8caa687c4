import pytest

from eliza_core import StorageError
from eliza_core.testing import isolated_runtime


@pytest.mark.parametrize("address", ["${UNSET_VARIABLE}", "<your-connection-string>"])
async def test_postgres_without_an_address_is_never_sqlite(address, tmp_path):
    config = {"database": {"provider": "postgres", "postgres": {"connectionString": address}}}
    with pytest.raises(StorageError, match="Set POSTGRES_URL"):
        await isolated_runtime(config=config, state_dir=tmp_path).initialize()
    assert list(tmp_path.iterdir()) == []
