import pytest

from tests.support.island import Island


def furnished(**options):
    island = Island(STOKER_LOCAL_EGRESS="internet", STOKER_LOCAL_MEMORY="400", **options)
    try:
        island.add_image("*buntu*")
        yield island
    finally:
        island.close()


@pytest.fixture(scope="session")
def as_root():
    yield from furnished()


@pytest.fixture(scope="session")
def as_a_user():
    yield from furnished(ordinary=True)


def emptied(island):
    """Every test ends by proving that deleting leaves no disk."""
    yield island
    island.empty()
    assert island.sh(f"cd {island.home}/clouds/local; ls -d servers/* volumes/* || :") == ""


@pytest.fixture
def island(as_root):
    yield from emptied(as_root)


@pytest.fixture(params=["as_root", "as_a_user"])
def either(request):
    yield from emptied(request.getfixturevalue(request.param))
