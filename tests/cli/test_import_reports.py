"""What an import says when the server fails partway."""

from unittest.mock import Mock

from stoker.cli.client import Unreachable
from stoker.cli.heat import adoption
from stoker.cli.heat.api import HeatStack
from stoker.cli.heat.reports import lines
from stoker.cli.heat.tenant_import import TenantImport
from stoker.graph.model.blueprint import Bundle


def test_a_stack_that_is_imported_but_cannot_be_compared_counts_as_imported(monkeypatch):
    summary = {"stack_name": "web", "id": "1"}
    heat = Mock(read=lambda _: HeatStack(summary, {"environment": {}}))
    client = Mock(call=Mock(side_effect=[{"imported": False}, {}, Unreachable("it is away")]))
    monkeypatch.setattr(adoption, "wait", lambda *_: None)
    report = TenantImport(client, heat, Bundle(None), None, dry_run=False).take(summary)
    assert list(lines(report)) == [
        "web: imported, with 0 resources",
        "  it could not be compared with its template: it is away",
    ]
