"""What every emulator inherits, tried through DigitalOcean's."""

import json
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import emulators
from emulators import DROP
from emulators.core import spec

CREATE = "POST /v2/droplets"


@pytest.mark.parametrize("name", emulators.names())
def test_every_cloud_has_the_common_interface(name):
    with emulators.load(name)() as cloud:
        assert cloud.backend_spec()["type"] == name
        assert all(cloud.fleet_spec(variant) != cloud.fleet for variant in cloud.fleet_variants)
        assert cloud.secret_data() != cloud.rotate() != cloud.secret_data(cloud.add_account())
        before = cloud.inventory()
        stranger = cloud.add_stranger()
        assert cloud.machines() == [stranger] and cloud.inventory() != before
        cloud.remove(stranger.id)
        assert cloud.machines() == []


def test_accounts_are_told_apart_by_credentials(cloud, api, connect):
    api.create()
    assert (api.names(), connect(cloud.add_account()).names()) == (["one"], [])
    cloud.rotate()
    assert api("GET", "/v2/account").status == 401
    assert connect().names() == ["one"]
    cloud.revoke()
    assert connect()("GET", "/v2/account").status == 401


@pytest.mark.parametrize("fault, made", [("fail_before", 0), ("fail_after", 1)])
def test_a_call_fails_before_or_after_its_effect(cloud, api, fault, made):
    getattr(cloud, fault)(CREATE)
    assert api.names() == []
    assert (api.create().status, len(cloud.machines())) == (500, made)
    getattr(cloud, fault)(status=DROP)
    with pytest.raises(ConnectionError):
        api.create()
    assert len(cloud.machines()) == 2 * made
    assert [call.status for call in cloud.calls_to(CREATE)] == [500, None]


def test_faults_count_calls_from_when_they_are_set(cloud, api):
    api.create()
    cloud.fail_before(call=2)
    cloud.refuse(CREATE, 422, call=3, times=2)
    assert [api.create().status for _ in range(5)] == [202, 500, 422, 422, 202]
    assert len({call.request.connection for call in cloud.calls}) == 1


@pytest.mark.parametrize("after", [False, True])
def test_a_held_call_waits_and_holds_up_no_other(cloud, api, connect, after):
    with ThreadPoolExecutor() as pool, cloud.hold(CREATE, after=after) as hold:
        pending = pool.submit(api.create)
        hold.wait()
        assert len(connect().names()) == after and not pending.done()
    assert (pending.result().status, len(cloud.machines())) == (202, 1)


def test_a_hung_call_never_takes_effect(cloud, api):
    with ThreadPoolExecutor() as pool, cloud.hang() as hang:
        pending = pool.submit(api.create)
        hang.wait()
    assert isinstance(pending.exception(), ConnectionError) and cloud.machines() == []


def test_outage_and_throttling_last_until_cleared(cloud, api):
    with cloud.outage():
        assert [api.create().status for _ in range(2)] == [503, 503]
    with cloud.throttle(7):
        reply = api.create()
        assert (reply.status, reply.headers["Retry-After"]) == (429, "7")
    assert api.names() == []


def test_lists_lag_or_come_back_short(cloud, api):
    cloud.list_lag = 5
    api.create("a"), api.create("b")
    assert api.names() == []
    cloud.advance(5)
    for cloud.list_limit, names in (None, ["a", "b"]), (1, ["a"]), (0, []):
        assert api.names() == names


def test_stock_returns_with_its_machine(cloud, api):
    cloud.set_stock(1, region="tor1")
    assert [api.create(region=r).status for r in ("tor1", "tor1", "ams3")] == [202, 422, 202]
    cloud.remove(cloud.machines()[0])
    assert api.create().status == 202


def test_a_crash_in_a_handler_is_not_lost(cloud, api):
    cloud.sizes = None
    assert api("GET", "/v2/sizes").status == 500
    with pytest.raises(AssertionError, match="list_sizes"):
        cloud.stop()
    cloud.crashes.clear()


def test_the_spec_check_catches_wrong_requests_and_replies(cloud, api):
    api.create(project_id="x", backup_policy={"colour": 1})
    api.create(ipv6="yes")
    api("GET", "/v2/sizes?per_page=500&gpu=1")
    api("GET", "/v2/machines")
    api("GET", "/v2/firewalls")
    cloud.account_status = "asleep"
    api("GET", "/v2/account")
    found = "\n".join(cloud.spec_violations())
    for expected in ("unknown field $.project_id", "unknown field $.backup_policy.colour",
                     "POST /v2/droplets: request: $", "query parameter per_page: $: 500",
                     "unknown query parameter gpu", "GET /v2/machines: unknown route",
                     "reply 200: $.account.status: 'asleep'"):
        assert expected in found
    assert "firewalls" not in found


def test_the_spec_check_reads_swagger():
    thing = {"required": ["id", "size"], "properties": {
        "id": {"type": "string", "readOnly": True}, "size": {"type": "integer"},
        "note": {"type": "string", "x-nullable": True}}}
    schema = {"$ref": "#/definitions/thing"}
    checker = spec.Spec([{"swagger": "2.0", "basePath": "/v1/", "definitions": {"thing": thing},
                          "paths": {"/things/{id}": {"put": {
                              "parameters": [{"in": "body", "name": "body", "schema": schema},
                                             {"in": "query", "name": "n", "type": "integer",
                                              "required": True}],
                              "responses": {"200": {"schema": schema}}}}}}])

    def violations(query, body, reply):
        request = emulators.Request("PUT", f"/v1/things/1?{query}", {}, json.dumps(body).encode())
        call = emulators.core.messages.Call(1, 0, "", request, emulators.Reply(200, reply))
        return [text.split(": ", 1)[1] for text in checker.violations(call)]

    assert violations("n=1", {"size": 1, "note": None}, {"id": "a", "size": 1}) == []
    assert violations("", {"size": "1", "more": 1}, {"size": 1}) == [
        "request: missing query parameter n", "request: $.size: '1' is not of type 'integer'",
        "request: unknown field $.more", "reply 200: $: 'id' is a required property"]


def test_a_missing_spec_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("GPUFLEET_SHARED", str(tmp_path))
    with pytest.raises(emulators.SpecMissing, match="openapi.json is absent"):
        spec.read("digitalocean/openapi.json")


def test_it_runs_as_a_program_on_the_standard_library_alone():
    with subprocess.Popen([sys.executable, "-S", "-m", "emulators", "digitalocean"],
                          cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def control(method, path):
                request = urllib.request.Request(f"{url}/_emulator/{path}", method=method)
                with direct.open(request) as reply:
                    return json.loads(reply.read() or "null")

            id = control("POST", "machines?name=theirs")["id"]
            assert control("GET", "inventory") == {"machines": [f"{id} theirs"]}
            control("DELETE", "machines/theirs")
            assert control("GET", "machines") == []
        finally:
            process.terminate()
    assert process.returncode == 0
