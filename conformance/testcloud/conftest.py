from tests.testcloud.conftest import project, server, stack

__all__ = ["project", "server", "stack"]
