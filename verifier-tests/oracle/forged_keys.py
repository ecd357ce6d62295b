"""Forged logs of keys, and of the orders `turns` and `priority`."""

from forged_services import fleet, move
from oracle_kit import burst, caught_by, record, sleep

from harness import executor, semaphore

HOLD = [{"hold": "lock", "do": [sleep(10)]}]


def tenants(steps, resources, *sources, **top):
    """Each source is its keys, and by default sends one job at once."""
    load = [burst("job") | source for source in sources]
    return record({"resources": resources, "tasks": {"job": steps}, "load": load, **top})


def locking():
    """Job 0 has key 3, and job 1 key 4."""
    return tenants(HOLD, {"lock": semaphore(1, per="key")}, {"key": 3}, {"key": 4})


def drawing(count=5, **key):
    return tenants([], {}, {"count": count, "key": {"of": 10, **key}}).bare()


def queueing(order, **settings):
    """Jobs 0 to 3 come at once, and at 1 ms job 4, of another key and a higher priority."""
    first, second = {"on": "pool", "count": 4}, {"on": "pool", "start": "1ms", "priority": 1}
    return tenants([sleep(10)], {"pool": executor(1, order=order, **settings)}, first, second)


def waiting(order):
    """As in `queueing`, but for a permit."""
    lock = {"lock": semaphore(1, order=order)}
    return tenants(HOLD, lock, {"count": 4}, {"start": "1ms", "priority": 1})


def reordered(capture, name, order):
    capture.bare().header["scenario"]["resources"][name]["order"] = order
    return capture


@caught_by("lifecycle.key")
def takes_the_copy_of_another_key():
    capture = locking().bare()
    for event in capture.events:
        if event.get("res") == "lock#4":
            event["res"] = "lock#5"
    return capture


@caught_by("lifecycle.key")
def takes_no_copy_at_all():
    capture = locking().bare()
    capture.first("acquired")["res"] = "lock"
    return capture


@caught_by("lifecycle.key")
def key_beyond_those_of_its_source():
    capture = drawing()
    capture.first("submitted")["key"] = 10
    return capture


@caught_by("lifecycle.key")
def key_logged_though_it_is_not_drawn():
    capture = locking().bare()
    capture.first("submitted")["key"] = 3
    return capture


@caught_by("capacity.permits")
def two_holders_of_one_copy():
    capture = locking().bare()
    capture.header["scenario"]["load"][1]["key"] = 3
    capture.first("acquired", task=1)["res"] = "lock#3"
    return capture


@caught_by("closure.draws", needs_conformance=True)
def even_keys_under_a_skew():
    capture = drawing(500)
    capture.header["scenario"]["load"][0]["key"]["skew"] = 2
    return capture


@caught_by("policy.balance")
def sent_to_the_replica_of_another_key():
    return move(fleet([], 1, source={"key": 5}, balance="by_key"), 0, 0)


@caught_by("policy.queue_order", needs_conformance=True)
def oldest_starts_ahead_of_a_higher_priority():
    return reordered(queueing("fifo"), "pool", "priority")


@caught_by("policy.queue_order", needs_conformance=True)
def one_key_starts_twice_in_a_row():
    return reordered(queueing("fifo"), "pool", "turns")


@caught_by("policy.victim", needs_conformance=True)
def newcomer_is_rejected_despite_its_priority():
    return reordered(queueing("fifo", queue=3), "pool", "priority")


@caught_by("policy.victim", needs_conformance=True)
def oldest_of_the_longest_line_is_the_victim():
    capture = queueing("turns", queue=3).bare()
    capture.first("rejected")["task"] = 1
    capture.events = capture.events[: capture.index(capture.first("rejected")) + 1]
    return capture


@caught_by("policy.grant", needs_conformance=True)
def oldest_waiter_is_served_ahead_of_a_higher_priority():
    return reordered(waiting("fifo"), "lock", "priority")


@caught_by("form.scenario")
def per_key_in_format_3():
    capture = locking().bare()
    capture.header["format"] = 3
    return capture
