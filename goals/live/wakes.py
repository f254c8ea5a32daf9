"""Tells whoever waits on a topic that it is worth reading the database again.

A wake carries no data and may be lost or repeated: those who wait also look by themselves now and then.
Wakes always reach this process, and with Redis every other process too. News that may as well be lost
goes to the other processes the same way.
"""

import json
import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import product
from typing import Any

from django.conf import settings
from django.db import transaction

from goals.live.topics import workspace as workspace_topic

RETRY_S = 1.0
GATHER_S = 0.02  # after each message, so that a busy process sends many wakes in one
REDIS_TIMEOUT_S = 2.0
PING_AFTER_S = 2.0
_NEWS = "news:"

logger = logging.getLogger(__name__)

_lock = threading.Lock()
_listeners: dict[str, set[Callable[[], None]]] = {}
_overhearing: list[Callable[[str], None]] = []


def wake(topics: Iterable[str]) -> None:
    """Wakes whoever waits on these topics. Call it after a commit, from any thread. It never waits for Redis."""
    unique = set(topics)
    _wake_here(unique)
    _send(unique)


def wake_on_commit(*topics: str) -> None:
    """Wakes these topics once the transaction has committed, or at once outside any."""
    transaction.on_commit(lambda: wake(topics), robust=True)


def wake_pages(workspace_pk: int) -> None:
    """Has a workspace's open pages read again, once the transaction has committed."""
    wake_on_commit(workspace_topic(workspace_pk))


def tell_other_processes(news: str) -> None:
    _send({_NEWS + news})


def overhear(listener: Callable[[str], None]) -> None:
    """Calls `listener` with what other processes tell, in no certain order. It must be quick."""
    _overhearing.append(listener)


def _send(topics: set[str]) -> None:
    if topics and settings.REDIS_URL:
        with _lock:
            relay = _relay(settings.REDIS_URL, os.getpid())
        relay.send(topics)


@contextmanager
def subscribed(topics: Iterable[str], listener: Callable[[], None]) -> Iterator[None]:
    """Calls `listener` at each wake, on the thread of whoever wakes. So it must be quick and must not raise."""
    unique = set(topics)
    with _lock:
        for topic in unique:
            _listeners.setdefault(topic, set()).add(listener)
    try:
        yield
    finally:
        with _lock:
            for topic in unique:
                _listeners[topic].discard(listener)
                if not _listeners[topic]:
                    del _listeners[topic]


def hear_other_processes() -> None:
    """Starts listening to Redis. A process that has subscribers calls it, once or more."""
    if settings.REDIS_URL:
        with _lock:
            receiver = _relay(settings.REDIS_URL, os.getpid()).receiver
            if receiver.ident is None:
                receiver.start()


def _wake_here(topics: Iterable[str]) -> None:
    with _lock:
        listeners = {listener for topic in topics for listener in _listeners.get(topic, ())}
    for listener in listeners:
        listener()


class _Relay:
    """Carries wakes over Redis pub/sub, on threads of its own."""

    def __init__(self, url: str) -> None:
        import redis  # slow to import, and the one-process mode never needs it

        self._failure = redis.RedisError
        self._redis = redis.Redis.from_url(url, socket_connect_timeout=REDIS_TIMEOUT_S, socket_timeout=REDIS_TIMEOUT_S)
        # Pub/sub ignores database numbers, so the channel's name keeps installations on one server apart.
        self._channel = f"outlast.wakes.{self._redis.get_connection_kwargs().get('db', 0)}"
        self._origin = uuid.uuid4().hex
        self._unsent: set[str] = set()
        self._has_unsent = threading.Condition()
        self.receiver = threading.Thread(target=self._receive_forever, name="wakes-in", daemon=True)
        threading.Thread(target=self._send_forever, name="wakes-out", daemon=True).start()

    def send(self, topics: set[str]) -> None:
        with self._has_unsent:
            self._unsent |= topics
            self._has_unsent.notify()

    def _send_forever(self) -> None:
        while True:
            with self._has_unsent:
                self._has_unsent.wait_for(lambda: self._unsent)
                topics, self._unsent = self._unsent, set()
            try:
                self._redis.publish(self._channel, json.dumps([self._origin, *topics]))
                time.sleep(GATHER_S)
            except self._failure as error:
                logger.debug("Dropped %d wakes: %s", len(topics), error)
                time.sleep(RETRY_S)

    def _receive_forever(self) -> None:
        reported = False
        while True:
            try:
                with self._redis.pubsub() as subscription:
                    subscription.subscribe(self._channel)
                    while True:
                        message = _next_message(subscription)
                        reported = False
                        self._receive(message["type"], message["data"])
            except (self._failure, TimeoutError, ValueError) as error:
                if not reported:
                    logger.warning("Live updates and due work will be slower until Redis is back: %s", error)
                    reported = True
                time.sleep(RETRY_S)

    def _receive(self, kind: str, data: bytes) -> None:
        if kind == "subscribe":  # anything may have been missed until now
            with _lock:
                topics = list(_listeners)
            _wake_here(topics)
        elif kind == "message":
            origin, *topics = json.loads(data)
            if origin != self._origin:
                _wake_here(topics)
                for topic, listener in product(topics, _overhearing):
                    if topic.startswith(_NEWS):
                        listener(topic.removeprefix(_NEWS))


def _next_message(subscription: Any) -> Any:
    """Returns a message, or the answer to a ping. redis-py's own health check never misses an answer."""
    if message := subscription.get_message(timeout=PING_AFTER_S):
        return message
    subscription.ping()
    if message := subscription.get_message(timeout=REDIS_TIMEOUT_S):
        return message
    raise TimeoutError("It did not answer a ping.")


@cache
def _relay(url: str, pid: int) -> _Relay:
    """Returns this process's relay. Each has its own, since threads do not survive a fork."""
    return _Relay(url)
