import threading

from stoker.engine.runtime.pool import FairPool
from tests.support.server import eventually


def test_a_stack_with_many_slow_calls_leaves_threads_for_another():
    pool, release, done = FairPool(), threading.Event(), []
    for _ in range(500):
        pool.submit("large", lambda: done.append(release.wait()))
    pool.submit("small", lambda: done.append("small"))
    assert eventually(lambda: done) == ["small"]
    release.set()
    eventually(lambda: len(done) == 501)
    pool.close()
