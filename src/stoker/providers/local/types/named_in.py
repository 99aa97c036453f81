"""`named_in` on the local cloud, whose servers can resolve the name wherever its zone is served."""

from __future__ import annotations

from stoker.plugin import Context, NotReady, Ready
from stoker.providers.dns import named_in
from stoker.providers.local.model.records import HostName
from stoker.providers.local.types.recorded import cloud_of


class NamedIn(named_in.NamedIn):
    __doc__ = named_in.NamedIn.__doc__

    def update(
        self, ctx: Context, props: named_in.NamedIn.Properties, old: named_in.NamedIn.Properties
    ) -> Ready | NotReady:
        answer = super().update(ctx, props, old)
        _, name, _, address = self._record(ctx, props)
        with cloud_of(ctx).change() as records:
            named = HostName(id=ctx.token, project=ctx.project, name=name.lower(), address=address)
            records.add(named)
        cloud_of(ctx).keeper.sync()
        return answer

    def delete(self, ctx: Context, props: named_in.NamedIn.Properties) -> Ready | NotReady:
        with cloud_of(ctx).change() as records:
            if named := records.get(HostName, ctx.token):
                records.remove(named)
        cloud_of(ctx).keeper.sync()
        return super().delete(ctx, props)
