import anyio
import pytest

from eliza_core import Plugin, Provider
from eliza_core.testing import isolated_runtime, wait_until
from tests.support.http import Answer, Server

SCOPED = "US.13491208655302741918"
DOCUMENT = {"id": "777", "filename": "a.bin", "mime_type": "application/x-a", "caption": "look"}


@pytest.fixture
def heard():
    """A plugin, and the messages that it has seen."""
    messages = []
    provider = Provider(name="HEARD", get=lambda runtime, message, state: messages.append(message))
    return Plugin(name="heard", providers=[provider]), messages


@pytest.mark.parametrize("mode", ["off", "light"])
async def test_files_are_looked_up_and_downloaded(meta, serve, heard, mode):
    plugin, messages = heard
    async with serve(plugin, ELIZA_SANDBOX_MODE=mode):
        await meta.say(type="document", document=DOCUMENT)
        await meta.say(type="image", image={"id": "777", "mime_type": "image/jpeg"})
        await meta.texts(2)
    assert (messages[0].user_name, messages[0].text) == ("Ada", "look")
    assert [(a.name, a.media_type, a.data) for each in messages for a in each.attachments] == [
        ("a.bin", "application/x-a", b"the bytes"),
        ("image", "image/jpeg", b"the bytes"),
    ]


async def test_the_token_goes_to_no_other_host(meta, serve, caplog):
    with Server(lambda request: Answer("x")) as other:
        async with serve():
            userinfo = meta.server.url + other.url.replace("http://", "@")
            for number, url in enumerate([other.url, userinfo], 1):
                meta.media_url = f"{url}/file"
                await meta.say(type="document", document=DOCUMENT | {"url": meta.media_url})
                await meta.texts(number)
    assert other.requests == []
    assert caplog.text.count("not on one of Meta's hosts") == 2


async def test_it_types_and_quotes_where_that_helps(meta, serve):
    go_on = anyio.Event()

    async def slow(runtime, message, state):
        await go_on.wait()

    async with serve(Plugin(name="slow", providers=[Provider(name="SLOW", get=slow)])):
        first = await meta.say("one")
        await wait_until(lambda: meta.typing)
        await meta.say("/two", context={"forwarded": True})
        go_on.set()
        await meta.texts(2)
        reply = await meta.say("three", context={"from": "12025550111", "id": "wamid.x"})
        *texts, third = await meta.texts(3)
    assert texts == ["re one", "re [Forwarded] /two"]
    assert third.endswith("does not pass on]\n\nthree")
    assert (meta.typing[0]["message_id"], meta.typing[0]["typing_indicator"]) == (
        first,
        {"type": "text"},
    )
    assert [each.get("context", {}).get("message_id") for each in meta.sent] == [first, None, reply]


@pytest.mark.parametrize("key", ["WHATSAPP_ALLOW_FROM", "WHATSAPP_GUESTS"])
async def test_someone_who_hides_their_number_is_answered(meta, serve, key):
    async with serve(**{"WHATSAPP_ALLOW_FROM": "+1 202 555 0199", key: SCOPED}):
        await meta.say("hidden", from_user_id=SCOPED, **{"from": None})
        await meta.say("shown", from_user_id=SCOPED)
        assert await meta.texts(2) == ["re hidden", "re shown"]
    assert [each["recipient"] for each in meta.sent] == [SCOPED, SCOPED]


async def test_an_owner_stays_one_if_their_scoped_id_is_a_guest(meta, serve, heard):
    plugin, messages = heard
    async with serve(plugin, WHATSAPP_GUESTS=SCOPED):
        await meta.say("hi", from_user_id=SCOPED)
        await meta.texts(1)
    assert messages[0].is_owner


async def test_hostile_and_long_text_stays_the_body_of_a_message(meta, serve):
    hostile = '"}, "to": "1", "type": "template" @everyone'
    async with serve() as runtime:
        post = runtime.get_service("whatsapp").post
        await post("+1 202 555 0100", hostile)
        await post("+1 202 555 0100", "```py\n" + "x" * 9000 + "\n```")
        first, *code = await meta.texts(4)
    assert first == hostile
    assert {each["to"] for each in meta.sent} == {meta.owner}
    assert all(part.startswith("```x") and part.endswith("x```") for part in code)
    assert "".join(code).count("x") == 9000


async def test_a_closed_window_costs_one_message_and_a_limit_none(meta, serve):
    meta.refusals += [131047, 130429]
    async with serve() as runtime:
        await meta.say("late")
        await meta.say("held")
        assert await meta.texts(1) == ["re held"]
        assert "24 hours" in str(runtime.reports["whatsapp"].warnings)


async def test_a_token_that_expires_stops_the_connector(meta, serve):
    meta.refusals.append(190)
    async with serve() as runtime:
        await meta.say("hello")
        await wait_until(lambda: runtime.reports["whatsapp"].state == "degraded")
        assert "WHATSAPP_ACCESS_TOKEN" in runtime.reports["whatsapp"].remedy
        assert await meta.deliver(meta.batch(meta.message("later"))) != 200


@pytest.mark.parametrize(
    ("key", "value", "state"),
    [
        ("WHATSAPP_PHONE_NUMBER_ID", "42", "degraded"),
        ("WHATSAPP_PHONE_NUMBER_ID", "+1 202 555 0111", "degraded"),
        ("WHATSAPP_APP_SECRET", " ", "needs-config"),
    ],
)
async def test_a_wrong_setting_is_named(meta, key, value, state):
    async with isolated_runtime(env=meta.env | {key: value}, listen=True, strict=False) as runtime:
        await wait_until(lambda: runtime.reports["whatsapp"].state == state)
        report = runtime.reports["whatsapp"]
    assert key in report.reason + report.remedy


async def test_a_national_number_is_pointed_out(serve):
    async with serve(WHATSAPP_ALLOW_FROM="020 7946 0000,*") as runtime:
        assert "020 7946 0000 in" in str(runtime.reports["whatsapp"].warnings)


async def test_a_baileys_config_is_told_of_the_cloud_api(meta):
    config = {"connectors": {"whatsapp": {"accounts": {"default": {"authDir": "./auth"}}}}}
    async with isolated_runtime(config=config, env=meta.env) as runtime:
        assert "Only Meta's Cloud API" in str(runtime.reports["whatsapp"].warnings)


async def test_a_quote_is_looked_up_and_a_location_gets_a_notice(meta, serve):
    async with serve():
        first = await meta.say("Guten Tag")
        await meta.say("translate", context={"id": first})
        await meta.texts(2)
        await meta.say(type="location", location={"latitude": 1, "longitude": 2})
        _, second, third = await meta.texts(3)
    assert second.endswith("> Guten Tag\n\ntranslate")
    assert "cannot read that (a location)" in third
