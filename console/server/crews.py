"""Gives each Celery worker a crew for each of its queues, which runs the due rows."""

from typing import TYPE_CHECKING, Any

from celery import bootsteps

from console.celery import DEFAULT_QUEUE, STEPS_QUEUE

if TYPE_CHECKING:
    from goals.workers.crew import Crew

_started: list["Crew"] = []


def are_busy() -> bool:
    return any(crew.is_busy for crew in _started)


class Crews(bootsteps.StartStopStep):
    """Starts and stops the crews with the worker, not its consumer, so due work goes on while the broker is away."""

    def start(self, parent: Any) -> None:
        from goals import tasks  # Celery loads this step before Django is set up
        from goals.live import wakes

        queues = [queue for queue in (DEFAULT_QUEUE, STEPS_QUEUE) if queue in parent.app.amqp.queues.consume_from]
        self._crews = {queue: tasks.crew_for(queue, parent.concurrency) for queue in queues}
        wakes.hear_other_processes()
        for crew in self._crews.values():
            _started.append(crew)
            crew.start()

    def stop(self, parent: Any) -> None:
        for crew in getattr(self, "_crews", {}).values():
            crew.stop()
