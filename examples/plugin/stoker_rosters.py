"""A roster is a folder with a title, and a file for each server that is listed in it."""

from pathlib import Path

from stoker.plugin import Gone, Observed, Ready, RelationshipType, ResourceType, Schema, prop


class Roster(ResourceType):
    """A folder that lists servers."""

    class Properties(Schema):
        parent: str = prop("Where to make it.", replaces=True)
        title: str = prop("What its file TITLE says.", default="")

    role = "roster"

    def create(self, ctx, props):
        ctx.id = str(Path(props.parent, ctx.token))
        Path(ctx.id).mkdir(exist_ok=True)
        return self.update(ctx, props, props)

    def find(self, ctx, props):
        path = Path(props.parent, ctx.token)
        return str(path) if path.exists() else None

    def observe(self, ctx, props):
        title = Path(ctx.id, "TITLE")
        if not title.parent.exists():
            return Gone()
        return Observed(properties={"title": title.read_text() if title.exists() else None})

    def update(self, ctx, props, old):
        Path(ctx.id, "TITLE").write_text(props.title)
        return Ready()

    def delete(self, ctx, props):
        if Path(ctx.id).exists():
            Path(ctx.id, "TITLE").unlink(missing_ok=True)
            Path(ctx.id).rmdir()
        return Ready()


class ListedIn(RelationshipType):
    """From a server to a roster."""

    class Properties(Schema):
        source: str = prop("The server.")
        source_address: str = prop("Its address.")
        target: str = prop("The roster.")

    sources, targets, inverse = ("server",), ("roster",), "lists"

    async def create(self, ctx, props):
        ctx.id = str(Path(props.target, ctx.token))
        return await self.update(ctx, props, props)

    async def find(self, ctx, props):
        path = Path(props.target, ctx.token)
        return str(path) if path.exists() else None

    async def observe(self, ctx, props):
        path = Path(ctx.id)
        return Observed({}, {"source_address": path.read_text()}) if path.exists() else Gone()

    async def update(self, ctx, props, old):
        Path(ctx.id).write_text(props.source_address)
        return Ready()

    async def delete(self, ctx, props):
        Path(ctx.id).unlink(missing_ok=True)
        return Ready()


TYPES = {"Example::Roster": Roster, "Stoker::Relationship::listed_in": ListedIn}
