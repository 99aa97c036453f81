"""Our own providers are plug-ins like any other. import-linter checks modules, and this names."""

import ast
from pathlib import Path

from stoker import plugin, providers, testing


def test_providers_import_only_public_names():
    trees = (ast.parse(path.read_text()) for path in Path(providers.__file__).parent.rglob("*.py"))
    imports = (n for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ImportFrom))
    used = {
        alias.name for each in imports if each.module == "stoker.plugin" for alias in each.names
    }
    assert "ResourceType" in used and used <= set(plugin.__all__)


def test_no_released_name_has_gone():
    released = """
        AllowedPattern AllowedValues Attribute Batch Change Cloud CloudSettings Context
        CustomConstraint Expansion Failure Gone GroupState GroupType Leases Length Mailbox Member
        Members NotReady Observed Problem Range Ready RelationshipType Requirement Resize
        ResourceType Retry Schema Services Sibling Siblings prop
    """
    assert set(released.split()) <= set(plugin.__all__) and "check_contract" in testing.__all__
    assert all(hasattr(plugin, name) for name in plugin.__all__)
