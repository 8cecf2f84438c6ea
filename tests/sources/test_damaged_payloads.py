"""No damage to a payload crashes its adapter, and a field that an adapter reads is named when it goes."""

import copy
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import holdwater
from holdwater.servers.sources.subject import Subject
from holdwater.servers.sources.vendors.registry import installed

VENDORS = ["goplus", "honeypot", "dexscreener", "funding", "binance", "okx", "hyperliquid"]
# In the invented payloads, but no part of any score. An address-keyed object is named by its address or as "result".
UNSCORED = {"message", "msg", "symbol", "schemaVersion", "dexId", "markPrice", "premium"}
DELETE = object()
OTHER_TYPES = ["?", "", -1, 1e308, 10**400, float("nan"), True, [], [None], [[1]], {}, {"x": {}}]


def paths(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def damaged(payload, path, value):
    payload = parent = copy.deepcopy(payload)
    for key in path[:-1]:
        parent = parent[key]
    if value is DELETE:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return payload


def notes_on(raw, vendor, address):
    sources = [{"source_id": "s", "raw": raw, "vendor": vendor}, {"source_id": "other", "raw": {"score": 44}}]
    result = holdwater.decision_confidence(f"ABLE {address}", sources, chain="ethereum")
    notes = " ".join([*(each.note for each in result.observations), *result.caveats])
    assert "adapter failed" not in notes
    assert result.observations[-1].score == 44
    assert all((each.score is not None) == (each.status == "ok") for each in result.observations)
    return notes


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("vendor", VENDORS)
def test_every_field_that_goes_is_named(make, vendor, named):
    payload = getattr(make, vendor)()
    for path in paths(payload):
        key = path[-1]
        is_read = isinstance(key, str) and not key.startswith("0x") and key not in UNSCORED
        for value in (DELETE, None, [["?"]]):
            raw = damaged(payload, path, value)
            notes = notes_on(raw, vendor if named else None, make.address)
            is_recognised = named or "No listed vendor" not in notes
            if is_read and is_recognised and (value is not DELETE or key != "rates"):
                assert re.search(rf"\b{key}\b", notes), (path, value, notes)


@pytest.mark.parametrize("vendor", VENDORS)
def test_no_field_of_another_type_crashes_an_adapter(make, vendor):
    payload, adapter = getattr(make, vendor)(), installed().named(vendor)
    for path in paths(payload):
        for value in OTHER_TYPES:
            assert adapter.read(damaged(payload, path, value), Subject.parse("ABLE"))


def test_losing_a_section_never_raises_confidence(make):
    whole = holdwater.decision_confidence("ABLE", [{"source_id": "h", "raw": make.honeypot()}])
    without = holdwater.decision_confidence("ABLE", [{"source_id": "h", "raw": make.honeypot(contractCode=None)}])
    assert whole.confidence == without.confidence == "medium"


@settings(max_examples=120)
@given(data=st.data())
def test_several_faults_at_once(make, data):
    vendor = data.draw(st.sampled_from(VENDORS))
    payload = getattr(make, vendor)()
    keys = st.sampled_from(sorted({key for path in paths(payload) for key in path if isinstance(key, str)}))
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
    values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2))
    for _ in range(data.draw(st.integers(1, 4))):
        if everywhere := list(paths(payload)):
            payload = damaged(payload, data.draw(st.sampled_from(everywhere)), data.draw(st.just(DELETE) | values))
    notes_on(payload, data.draw(st.sampled_from([None, *VENDORS])), make.address)
