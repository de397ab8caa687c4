"""The local-embedding plugin's slot."""

from eliza_plugins_builtin.local_embedding import plugin


def test_it_offers_no_model_and_says_so():
    assert not plugin.models
    assert "embeds nothing" in plugin.description
