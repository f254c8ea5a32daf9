"""Faults spread evenly over a flow of goals, and then the verdict."""

import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.faults.cluster import Cluster, surprises_in
from tests.faults.schedule import Faults
from tests.faults.traffic import Traffic
from tests.support.network import Proxy
from tests.support.programs import Postgres, Redis

LOOPBACK = {"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}


@contextmanager
def networked(make_server, folder, kinds, numbers):
    """PostgreSQL and Redis are its own, since they will be stopped, and its processes reach each through a proxy."""
    postgres, broker = Postgres(durable=True, connections=300), Redis(folder)  # silent sessions linger for a while
    with ExitStack() as stack:
        postgres.start()
        stack.callback(postgres.remove)
        broker.start()
        stack.callback(broker.stop)
        to_postgres, to_redis = (stack.enter_context(closing(Proxy(each.port))) for each in (postgres, broker))
        env = {
            "DATABASE_URL": to_postgres.in_place_of(postgres.url(postgres.new_database())),
            "REDIS_URL": to_redis.in_place_of(broker.new_url()),
            "OUTLAST_DATABASE_CONNECTIONS": "10",
        }
        proxies = {"postgres": to_postgres, "redis": to_redis}
        cluster = Cluster(make_server("empty", env | LOOPBACK), kinds, numbers, postgres, broker, proxies)
        yield stack.enter_context(closing(cluster))


@pytest.fixture
def scaled_out(make_server, tmp_path):
    with networked(make_server, tmp_path, ("web", "worker", "steps", "beat"), numbers=(1, 2)) as cluster:
        yield cluster


@pytest.fixture
def one_process(make_server):
    with closing(Cluster(make_server("sqlite", LOOPBACK))) as cluster:
        yield cluster


def weather(cluster, schedule, *, goals, goals_per_s, seed):
    """Fails unless every guarantee held, and prints the figures."""
    started_s = time.monotonic()
    cluster.await_ready()
    with closing(Traffic(cluster, seed)) as traffic:
        faults = Faults(cluster, traffic, seed)
        traffic.start(goals, goals_per_s)
        for place, fault in enumerate(schedule, 1):
            traffic.await_goals(goals * place // (len(schedule) + 1))
            print(f"{time.monotonic() - started_s:5.0f} s  {len(traffic.journeys):6,} goals  {fault}", flush=True)
            faults.strike(fault)
        faults.finish()
        traffic.finish()
        lateness_ms = traffic.check(traffic.journeys)
        heard = traffic.check_streams()
        faults.call_the_roll()
        # The count also shows that no repeated start made a second goal, and no refused one a first.
        assert cluster.server.manage("verify") == f"All {traffic.goal_count():,} goals agree with their logs."
        cluster.await_ready()
    surprises = {process.name: found for process in cluster.processes if (found := surprises_in(process.log()))}
    assert not surprises, surprises  # pytest explains no assertion outside a test file

    figures = {"goals": traffic.goal_count(), "faults": faults.done.total(), **dict(sorted(faults.done.items()))}
    figures |= {"events streamed": heard, "deadlines": len(lateness_ms), **dict(sorted(traffic.callers.counts.items()))}
    figures |= {"payments": sum(path.startswith("/pay/") for path in traffic.received)}
    figures |= {"scheduled goals": traffic.scheduled_goals, "children": sum(one.goals - 1 for one in traffic.journeys)}
    for name, share in {"median": 0.5, "p99": 0.99, "most": 1}.items():
        figures[f"ms late, {name}"] = lateness_ms[round(share * (len(lateness_ms) - 1))]
    figures["seconds"] = round(time.monotonic() - started_s)
    print(f"Seed {seed}", *(f"{figure:8,}  {name}" for name, figure in figures.items()), sep="\n")
