"""Model time and Mesa's event list. Round k takes place at time k, with high priority.

The step is not an entry in the event list, so that many rounds can run in one compiled call.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from mesa.experimental.mesa_signals import ObservableSignals
from mesa.time import Event, EventGenerator, Priority, Schedule

_STEP_PRIORITY = Priority.HIGH.value


class PendingEvent(NamedTuple):
    """A scheduled call.

    Attributes:
        time: The time of the next call.
        priority: The value of its `mesa.time.Priority`.
        callback: The function to call.
        schedule: The remaining schedule of a recurring event, or None.
        has_arguments: Whether the event passes arguments to `callback`.
        precedes_step: Whether it runs first in a tie with the next step.
    """

    time: float
    priority: int
    callback: Callable[..., Any]
    schedule: Schedule | None
    has_arguments: bool = False
    precedes_step: bool = False


class Clock:
    """The storage behind `model.steps` and `model.time`, and access to the scheduled events.

    Attributes:
        live_state: The engine state during a compiled call. Its round then overrides `steps` and
            `time`, so that interpreted hooks read current values.
        retained_callbacks: Strong references to copied callbacks; Mesa holds only weak ones.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.steps, self.time = model, 0, 0.0
        self.live_state: Any = None
        self.retained_callbacks: list[Any] = []
        self.schedule_step()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"live_state": None, "retained_callbacks": []}

    def schedule_step(self) -> None:
        """Give the next step its rank in Mesa's tie-breaking order, which is that of creation."""
        self._step_id = next(Event._ids)

    def advance_to(self, time: float) -> None:
        """Set `model.time` and notify its observers, unless `time` has already been reached."""
        if time > self.time:
            self.model.time = float(time)

    def enter_round(self, round_number: int) -> None:
        self.advance_to(round_number)
        self.steps = round_number

    @property
    def has_time_observers(self) -> bool:
        """Whether a `DataRecorder` or another observer must be notified of every round."""
        return self.model._has_subscribers("time", ObservableSignals.CHANGED)

    def peek_event(self) -> Event | None:
        """Return the next event without removing it."""
        events = self.model._event_list
        if events._events and events._events[0].CANCELED:
            if events.is_empty():
                events.compact()
            else:
                events.add_event(events.pop_event())  # discards the canceled events before it
        return events._events[0] if events._events else None

    def execute_next_event(self, time: float, before_step: bool = False) -> bool:
        """Execute the next event if it is due, and return whether it was.

        Args:
            time: The latest time that is due.
            before_step: If True, an event at `time` is due only if it precedes a step at `time`.
        """
        event = self.peek_event()
        if event is None or event.time > time:
            return False
        if before_step and (event.time, event.priority, event.unique_id) > (
            time, _STEP_PRIORITY, self._step_id,
        ):  # fmt: skip
            return False
        self.model._event_list.pop_event()
        self.advance_to(event.time)
        event.execute()
        return True

    def limit_round(self, round_number: int) -> int:
        """Return the last round, up to `round_number`, that no pending event can precede."""
        event = self.peek_event()
        if event is None or event.time > round_number:
            return round_number
        if event.priority <= _STEP_PRIORITY:
            return math.ceil(event.time) - 1
        return math.floor(event.time)

    def get_executing_generators(self) -> list[EventGenerator]:
        """Return the recurring events that are inside their callback, and not yet rescheduled."""
        return [
            generator
            for generator in self.model._event_generators
            if generator._current_event is not None and generator._current_event._owner is None
        ]

    def get_pending_events(self) -> list[PendingEvent]:
        """Return the events that will call a function, in order of creation."""
        pending = []
        for event in sorted(self.model._event_list._events, key=lambda event: event.unique_id):
            callback, schedule = event.fn and event.fn(), None
            if isinstance(generator := getattr(callback, "__self__", None), EventGenerator):
                callback, schedule = generator.function(), _get_remaining(generator, event.time, 0)
            flags = (
                bool(event.function_args or event.function_kwargs),
                event.unique_id < self._step_id,
            )
            pending.append(PendingEvent(event.time, event.priority, callback, schedule, *flags))
        for generator in self.get_executing_generators():
            interval = generator.schedule.interval
            time = self.time + (0 if callable(interval) else interval)
            if schedule := _get_remaining(generator, time, 1):
                priority = generator.priority.value
                pending.append(PendingEvent(time, priority, generator.function(), schedule))
        return [event for event in pending if _is_alive(event.callback)]

    def restore_events(self, events: list[PendingEvent]) -> None:
        """Schedule the result of `get_pending_events` on a model whose time is still 0."""
        for event in events:
            priority = Priority(event.priority)
            if event.schedule is None:
                self.model.schedule_event(event.callback, at=event.time, priority=priority)
            else:
                self.model.schedule_recurring(event.callback, event.schedule, priority)
            if event.precedes_step:
                self.schedule_step()


def _get_remaining(generator: EventGenerator, start: float, executing: int) -> Schedule | None:
    """Return the part of a generator's schedule from `start` on, or None if it is empty."""
    schedule = generator.schedule
    count = schedule.count and schedule.count - generator.execution_count - executing
    if count == 0 or (schedule.end is not None and start > schedule.end):
        return None
    return replace(schedule, start=start, count=count)


def _is_alive(callback: Any) -> bool:
    """Mesa skips a callback that has been garbage collected, or whose agent has been removed."""
    owner = getattr(callback, "__self__", None)
    return callback is not None and not getattr(owner, "_removed", False)


def get_last_event_time(model: Any) -> float | None:
    """Return the time of the last call among the pending events of an `UrnModel`.

    Returns:
        None if no event is pending, and `inf` for a recurring event without a known end.
    """

    def get_end(event: PendingEvent) -> float:
        schedule = event.schedule
        if schedule is None:
            return event.time
        end = math.inf if schedule.end is None else schedule.end
        if schedule.count is None or callable(schedule.interval):
            return end
        return min(end, event.time + (schedule.count - 1) * schedule.interval)

    return max(map(get_end, model._clock.get_pending_events()), default=None)
