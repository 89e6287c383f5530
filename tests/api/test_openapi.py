"""schemathesis against the description that a busy engine serves."""

import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis.specs.openapi import checks

from tests.api.rig import MARKUP

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def description(busy):
    return schemathesis.openapi.from_url(f"{busy.url}/openapi.json")


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_no_request_is_a_server_error_or_strays_from_the_description(description, mode):
    # The stream never ends, so it has a test of its own.
    operations = [each.ok() for each in description.exclude(path="/api/alerts/stream").get_all_operations()]
    assert len(operations) == 15

    for operation in operations:
        if mode.is_negative and not (operation.query or operation.body):
            continue

        @given(operation.as_strategy(mode))
        @settings(max_examples=15)
        def check(case):
            case.call_and_validate(checks=CHECKS)

        check()


def test_real_accounts_fit_the_description(busy, description):
    """Random ids are all unknown."""
    items = busy.get("/api/user", id=MARKUP)["evidence"]["items"] + busy.get("/api/rising")["items"]
    queries = [("/api/user", {"id": row["user"], "links": 20}) for row in busy.get("/api/users")["users"]]
    queries += [("/api/item", {"id": each["item"]}) for each in items]
    queries += [("/api/alerts", {"limit": 1000}), ("/api/search", {"q": "1"})]
    for path, query in queries:
        assert description[path]["GET"].Case(query=query).call_and_validate(checks=CHECKS).status_code == 200
