import anyio
import nostr_sdk as sdk
import pytest

from eliza_core.testing import wait_until


async def test_several_relays_give_one_answer_and_a_dead_one_stops_nothing(net, dead_url, caplog):
    first, second = net.relay, await net.add_relay()
    net.use(first, second)
    async with net.running({"NOSTR_RELAYS": f"{dead_url},{net.env['NOSTR_RELAYS']}"}):
        message = net.owner.message(net.agent, "one")
        await second.put(message)
        await first.put(message)
        assert await net.exchange("two") == ["re one", "re two"]
    assert await net.replies(relay=second) == ["re one", "re two"]
    assert f"reconnecting to {dead_url}" in caplog.text


async def test_a_reply_waits_for_the_relay_that_was_asked(net):
    net.use(net.relay, await net.add_relay())
    async with net.running():
        await net.rate_limit()
        assert await net.exchange("one") == ["re one"]
    assert await net.replies(relay=net.relays[1]) == ["re one"]


async def test_a_send_whose_answer_was_lost_is_the_same_event_after_a_restart(net, tmp_path):
    async with net.running(state_dir=tmp_path):
        net.relay.loses_an_answer = True
        await net.exchange("one")
    async with net.running(state_dir=tmp_path):
        assert await net.exchange("two") == ["re one", "re two"]
    assert [event["kind"] for _, event in net.relay.offered].count(1059) == 3


async def test_a_refused_message_is_reported_and_blocks_nothing(net, caplog):
    async with net.running():
        net.relay.refusals.append("blocked: not today")
        await net.say("one")
        assert await net.exchange("two") == ["re two"]
    assert "blocked: not today" in caplog.text


async def test_it_logs_in_where_a_relay_asks(net):
    reading = sdk.LocalRelayBuilderNip42(mode=sdk.LocalRelayBuilderNip42Mode.READ)
    net.use(await net.add_relay(lambda relay: relay.nip42(reading)))
    # A login names the relay's own address, so it cannot go through the proxy.
    async with net.running({"NOSTR_RELAYS": net.relay.upstream}):
        await net.say("one")
        await wait_until(lambda: net.model.requests)
    assert net.model.requests[0].messages[-1].text == "one"


async def test_a_refused_login_is_explained(net, caplog):
    reading = sdk.LocalRelayBuilderNip42(mode=sdk.LocalRelayBuilderNip42Mode.READ)
    net.use(await net.add_relay(lambda relay: relay.nip42(reading)))
    async with net.runtime(strict=False) as runtime:
        await wait_until(lambda: runtime.reports["nostr"].state == "degraded")
    assert "refused the login" in caplog.text


async def test_it_stops_when_every_relay_refuses_it(net):
    net.relay.closes_with = "restricted: members only"
    async with net.runtime(strict=False) as runtime:
        await wait_until(lambda: runtime.reports["nostr"].state == "degraded")
    assert "NOSTR_RELAYS" in runtime.reports["nostr"].remedy
    assert net.relay.connections == 1


@pytest.mark.parametrize("address", ["127.0.0.1", "ws://", "ws://127.0.0.1:port"])
async def test_a_bad_address_is_named(net, address):
    async with net.runtime({"NOSTR_RELAYS": address}, strict=False) as runtime:
        await wait_until(lambda: runtime.reports["nostr"].state == "degraded")
    assert address in runtime.reports["nostr"].reason


async def test_a_private_key_in_an_allow_list_is_pointed_out_but_not_shown(net, caplog):
    nsec = net.owner.keys.secret_key().to_bech32()
    async with net.running({"NOSTR_ALLOW_FROM": f"*,{nsec}"}):
        assert "entry 2 of NOSTR_ALLOW_FROM" in caplog.text
    assert nsec not in caplog.text


async def test_it_keeps_its_inbox_list_current(net):
    first = net.relay
    for relays in ([first], [first], [first, await net.add_relay()]):
        net.use(*relays)
        async with net.running():
            pass
    lists = [[tag[1] for tag in each["tags"][:-1]] for each in first.of_kind(10050)]
    assert lists == [[first.url], [relay.url for relay in net.relays]]


async def test_it_leaves_another_apps_inbox_list_alone(net, dead_url, caplog):
    await net.relay.put(net.agent.sign(10050, "", [["relay", dead_url]]))
    async with net.running():
        assert "another app" in caplog.text
    assert net.relay.offered == []


async def test_it_runs_on_trio(net):
    async def on_trio():
        async with net.running() as runtime:
            await runtime.get_service("nostr").post(net.owner.npub, "hello")
            await wait_until(net.replies)

    await anyio.to_thread.run_sync(lambda: anyio.run(on_trio, backend="trio"))
    assert await net.replies() == ["hello"]
