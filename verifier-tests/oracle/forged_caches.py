"""Forged caches, deliveries, subjects and ramps."""

from forged_draws import poisson, relabelled
from forged_flow import hedging
from oracle_kit import burst, caught_by, jobs, record, sleep

from harness import MS, quietly

LOOKUP = {"lookup": "c", "miss": [sleep(10)]}


def cached(steps=(LOOKUP,), count=2, every="0s", inject=(), **settings):
    """By default two jobs at once look up the one key of a cold cache, whose load takes 10 ms."""
    cache = {"type": "cache", "warm": False, **settings}
    load = [burst("job", count, every=every)]
    return jobs(list(steps), resources={"c": cache}, load=load, inject=list(inject))


@caught_by("policy.cache", needs_conformance=True)
def hit_on_an_expired_entry():
    return relabelled(cached(every="20ms", ttl="1s"), cached(every="20ms", ttl="5ms"))


@caught_by("policy.cache")
def hit_after_a_flush():
    flush = {"flush": "c", "start": "15ms"}
    return relabelled(cached(every="20ms"), cached(every="20ms", inject=[flush]))


@caught_by("policy.cache")
def second_load_despite_coalescing():
    return relabelled(cached(), cached(coalesce=True))


@caught_by("policy.cache")
def cold_cache_begins_warm():
    return relabelled(cached(warm=True), cached())


@caught_by("policy.cache", needs_conformance=True)
def warm_key_outlives_its_ttl():
    capture = record(cached(warm=True, ttl="1s"))
    capture.first("warmed")["until"] = 1000 * MS + 1
    return capture


def churning(size):
    return cached(count=20, every="20ms", keys=1000, size=size)


@caught_by("capacity.cache")
def one_entry_too_many():
    return relabelled(churning(3), churning(2))


@caught_by("capacity.cache")
def eviction_with_room_to_spare():
    return relabelled(churning(2), churning(3))


@caught_by("capacity.cache")
def newest_entry_evicted():
    capture = record(churning(2))
    capture.first("evicted")["key"] = capture.all("filled")[1]["key"]
    return capture


@caught_by("policy.load")
def load_filled_twice():
    capture = record(cached())
    capture.double(capture.first("filled"))
    return capture


@caught_by("policy.load")
def waiter_spared_its_loaders_error():
    capture = record(cached([LOOKUP | {"miss": [sleep(10), {"fail": True}]}], coalesce=True))
    del capture.first("shared")["error"]
    return capture


@caught_by("policy.load")
def waiter_shares_an_interrupted_load():
    capture = record(cached([{"deadline": "5ms", "do": [LOOKUP]}], every="1ms", coalesce=True))
    capture.first("took_over")["ev"] = "shared"
    return capture


@caught_by("claim.summary")
def waiter_counted_as_a_hit():
    capture = record(cached(coalesce=True))
    capture.files["summary.json"]["resources"]["c"]["hit_share"] = 0.5
    return capture


@caught_by("closure.draws")
def even_keys_called_skewed():
    return relabelled(cached(count=400, keys=5000), cached(count=400, keys=5000, skew=1))


def warming(warm):
    return cached(count=400, keys=10**6, ttl="1s", warm=warm)


@caught_by("closure.draws")
def warm_keys_present_too_often():
    """Nine in ten are, where one in ten is due."""
    return relabelled(warming(9 * 10**6), warming(10**6 // 9))


@caught_by("closure.draws")
def warm_keys_all_as_new():
    capture = record(warming(True))
    for event in capture.all("warmed"):
        event["until"] = 1000 * MS
    return capture


@caught_by("closure.subjects")
def request_changes_its_key():
    true, claimed = (cached([LOOKUP] * 2, keys=10**6, key=key) for key in ("fresh", "request"))
    return relabelled(true, claimed)


def choosing(per):
    branches = [{"do": [{"fail": True}]}, {"do": [{"fail": True}]}]
    again = {"retry": "again", "attempts": 40, "do": [{"choose": branches, "per": per}]}
    return jobs([quietly(again)])


@caught_by("closure.subjects")
def retry_takes_another_branch():
    return relabelled(choosing("attempt"), choosing("request"))


@caught_by("form.scenario")
def flush_of_no_cache():
    return relabelled(cached(), cached(inject=[{"flush": "job"}]))


@caught_by("form.scenario")
def flush_of_a_shared_caches_replica():
    return relabelled(cached(), cached(inject=[{"flush": "c", "start": "1h", "replica": 0}]))


def delivering(work=(), **keys):
    """By default a copy works for 25 ms and is hidden for 10."""
    step = {"deliver": "work", "visibility": "10ms", **keys}
    return jobs([step], tasks={"work": list(work) or [sleep(25)]})


@caught_by("policy.deliver")
def delivered_again_too_soon():
    capture = record(delivering())
    capture.shift(10 * MS, -1)
    return capture


@caught_by("policy.deliver")
def failed_copy_requeued_that_should_wait():
    work = [sleep(1), {"fail": True}]
    return relabelled(
        delivering(work, attempts=2, on_failure="requeue"), delivering(work, attempts=2)
    )


@caught_by("policy.deliver")
def dead_letter_called_delivered():
    capture = record(delivering(attempts=1))
    capture.first("hedged")["result"] = "ok"
    return capture


@caught_by("policy.hedge")
def copy_after_an_error_outside_errors():
    true, claimed = (hedging(errors=[cause]) for cause in ("invalid", "fault"))
    for scenario in (true, claimed):
        scenario["tasks"]["work"] = [{"fail": True, "error": "invalid"}]
    return relabelled(true, claimed)


def ramping(*rates, **source):
    """A second lies between the points."""
    points = [[f"{second}s", rate] for second, rate in enumerate(rates)]
    return poisson({"ramp": points}, **{"until": f"{len(rates) - 1}s", **source})


@caught_by("closure.draws")
def rising_ramp_called_falling():
    return relabelled(ramping(10, 1000), ramping(1000, 10))


@caught_by("closure.arrivals")
def arrival_where_the_ramp_is_0():
    return relabelled(ramping(20, 20, 20, 20), ramping(20, 0, 0, 20))


@caught_by("time.never_early")
def even_ramp_too_steep():
    return relabelled(ramping(0, 101, arrivals="even"), ramping(0, 100, arrivals="even"))


@caught_by("time.never_late")
def even_ramp_too_flat():
    return relabelled(ramping(0, 99, arrivals="even"), ramping(0, 100, arrivals="even"))


@caught_by("time.never_late")
def even_ramp_stops_before_the_horizon():
    claimed = ramping(0, 100, arrivals="even", until="forever") | {"until": "2s"}
    capture = relabelled(ramping(0, 100, arrivals="even"), claimed)
    capture.events[-1] |= {"t": 2000 * MS, "status": "horizon"}
    return capture
