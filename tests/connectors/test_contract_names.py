from inspect import signature

from eliza_core.testing import ConnectorContract


def test_the_contract_shadows_no_fixture_of_an_author():
    tests = [test for name, test in vars(ConnectorContract).items() if name.startswith("test_")]
    names = {name for test in tests for name in signature(test).parameters}
    assert {name for name in names if not name.startswith("eliza_")} == {"self", "caplog"}
