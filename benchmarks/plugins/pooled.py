"""A server and its place in a pool, whose calls cost nothing."""

from stoker.plugin import Change, Ready, RelationshipType, ResourceType, Schema, prop


class Free(ResourceType):
    def create(self, ctx, props):
        ctx.id = ctx.token
        return Ready()

    def update(self, ctx, props, old):
        return Ready()

    def delete(self, ctx, props):
        return Ready()


class Server(Free):
    class Properties(Schema):
        image: str = prop("A change replaces it.", default="", replaces=True)
        flavor: str = prop("A change interrupts it.", default="")

    role = "server"

    def change(self, name, props, old):
        return Change.DISRUPTIVE if name == "flavor" else super().change(name, props, old)


class InPool(Free, RelationshipType):
    class Properties(Schema):
        source: str = prop("The server.")
        target: str = prop("The pool.")

    sources = ("server",)

    def check_health(self, ctx, props):
        return Ready()


TYPES = {"Bench::Server": Server, "Stoker::Relationship::in_pool": InPool}
