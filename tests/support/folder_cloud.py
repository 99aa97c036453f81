"""A plug-in whose resources are files, and whose create hangs once it has made one, on request."""

import time
import uuid
from pathlib import Path

from stoker.plugin import Ready, ResourceType, Schema, prop


class File(ResourceType):
    class Properties(Schema):
        folder: str = prop("Where.", replaces=True)

    def create(self, ctx, props):
        if ctx.id is None:
            made = Path(props.folder) / f"{uuid.uuid4()}.made"
            made.with_suffix(".draft").write_text(ctx.token)  # a kill may come at any moment
            made.with_suffix(".draft").rename(made)
            while (made.parent / "hang").exists():
                time.sleep(0.02)
            ctx.id = made.name
        return Ready()

    def find(self, ctx, props):
        made = Path(props.folder).glob("*.made")
        return next((path.name for path in made if path.read_text() == ctx.token), None)

    def delete(self, ctx, props):
        (Path(props.folder) / ctx.id).unlink(missing_ok=True)
        return Ready()


TYPES = {"Test::File": File}
