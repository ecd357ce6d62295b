"""A Spring Boot application's limits."""

from collections.abc import Callable

from ..amounts import duration_text
from ..notes import Json, Notes
from .properties import Key, Properties, key_of
from .told import EVERY_CALL, Told

_LARGEST_INT = 2**31 - 1
_POOL_SIZES = ("maximumpoolsize", "maxpoolsize")
_READ_TIMEOUTS = ("spring.http.clients.read-timeout", "spring.http.client.read-timeout")
_FEIGN = ("spring.cloud.openfeign.client.config", "feign.client.config")
_CONSUMERS = (
    "spring.kafka.listener.concurrency",
    "spring.rabbitmq.listener.simple.max-concurrency",
    "spring.rabbitmq.listener.simple.concurrency",
    "spring.rabbitmq.listener.direct.consumers-per-queue",
    "spring.jms.listener.max-concurrency",
    "spring.jms.listener.min-concurrency",
)
_SQS_CONSUMERS = "spring.cloud.aws.sqs.listener.max-concurrent-messages"
_SAMPLING = ("management.tracing.sampling.probability", "spring.sleuth.sampler.probability")


def _positive(properties: Properties, name: str, default: int) -> int:
    """Spring does not apply a size of 0 or less."""
    value = properties.number(key_of(name))
    return int(value) if value is not None and value > 0 else default


def is_virtual(properties: Properties) -> bool:
    return bool(properties.flag(key_of("spring.threads.virtual.enabled")))


def is_open_in_view(properties: Properties, has_hibernate: bool) -> bool:
    """It is on by default wherever JPA is."""
    has_jpa = has_hibernate or bool(properties.under("spring", "jpa"))
    return has_jpa and properties.flag(key_of("spring.jpa.open-in-view")) is not False


def sampling_of(properties: Properties) -> float | None:
    shares = (properties.number(key_of(name), whole=False) for name in _SAMPLING)
    return next((each for each in shares if each and 0 < each <= 1), None)


def context_path(properties: Properties) -> str:
    names = ("server.servlet.context-path", "spring.webflux.base-path")
    return next(filter(None, (properties.text(key_of(each)) for each in names)), "").rstrip("/")


def _tomcat(properties: Properties, notes: Notes) -> Json:
    """Tomcat adds a thread before it queues, so only its most threads matter."""
    gateway = properties.under("spring", "cloud", "gateway")
    is_reactive = properties.under("spring", "webflux") or (
        gateway and not any({"mvc", "webmvc"} & set(key) for key in gateway)
    )
    usual = "reactive" if is_reactive else "servlet"
    web = (properties.text(key_of("spring.main.web-application-type")) or usual).lower()
    if web != "servlet":
        notes.used.append(f"{properties.origin}: no Tomcat, as it is no servlet application")
        return {}
    virtual = is_virtual(properties)
    sockets = _positive(properties, "server.tomcat.max-connections", 8192)
    backlog = _positive(properties, "server.tomcat.accept-count", 100)
    most = sockets if virtual else _positive(properties, "server.tomcat.threads.max", 200)
    threads = min(sockets, most)
    queue = sockets - threads + backlog
    if not virtual:
        queue = min(
            queue, _positive(properties, "server.tomcat.threads.max-queue-capacity", _LARGEST_INT)
        )
    elif properties.under("server", "tomcat", "threads") or properties.under(
        "spring", "task", "execution", "pool"
    ):
        notes.warnings.append(
            "with virtual threads, Spring silently ignores server.tomcat.threads.* and "
            "spring.task.execution.pool.*"
        )
    return {"threads": threads, "queue": queue}


def _pool_size_key(properties: Properties, notes: Notes) -> Key:
    """Spring's own; or else that of a data source that the application sets up itself."""
    own = key_of("spring.datasource.hikari.maximum-pool-size")
    named = [
        key
        for key in properties.under("spring", "datasource")
        if len(key) > 4 and key[-1] in _POOL_SIZES
    ]
    if own in properties.values or not named:
        return own
    key = min(named, key=lambda each: (not {"primary", "master"} & set(each), each))
    notes.assumed.append(f"every query takes the pool of {properties.name(key)}")
    return key


def _hikari(properties: Properties, notes: Notes) -> Json:
    key = _pool_size_key(properties, notes)
    size = properties.number(key)
    if size is not None and size < 1:
        raise properties.refuse(key, "HikariCP needs at least 1")
    key = (*key[:-1], "connectiontimeout")
    written = properties.number(key)
    if written and written < 250:
        raise properties.refuse(key, "HikariCP takes 0, or at least 250 milliseconds")
    timeout = duration_text((30_000 if written is None else written or _LARGEST_INT) * 10**6)
    return {"connections": int(size or 10), "connection_timeout": timeout}


def _read_timeouts(properties: Properties) -> dict[str, Json]:
    keys = [(EVERY_CALL, key_of(name)) for name in _READ_TIMEOUTS]
    for key in (key for name in _FEIGN for key in properties.under(*key_of(name))):
        if key[-1] == "readtimeout" and key[-3] == "config":
            keys.append((EVERY_CALL if key[-2] == "default" else key[-2], key))
    timeouts: dict[str, list[int]] = {}
    for name, key in keys:
        if ns := properties.duration_ns(key):
            timeouts.setdefault(name, []).append(ns)
    if len(set(timeouts.get(EVERY_CALL, ()))) > 1:
        properties.notes.assumed.append("of several clients' read timeouts, the shortest applies")
    return {name: {"timeout": duration_text(min(each))} for name, each in timeouts.items()}


def told_by(properties: Properties, notes: Notes) -> Told:
    told = Told(calls=_read_timeouts(properties))
    consumers = next(filter(None, (_positive(properties, name, 0) for name in _CONSUMERS)), 1)
    port, own_port = (
        properties.text(key_of(f"{each}.port")) for each in ("server", "management.server")
    )
    told.spring = {
        "management_port": own_port if own_port != (port or "8080") else None,
        "stops_at_once": (properties.text(key_of("server.shutdown")) or "").lower() == "immediate",
        "sqs_consumers": _positive(properties, _SQS_CONSUMERS, 10),
    }
    told.tell(
        properties.origin,
        **_tomcat(properties, notes),
        **_hikari(properties, notes),
        consumers=consumers,
    )
    return told


class TaskExecutor:
    """Spring's pool for `@Async`. `param` adds a setting to the draft."""

    def __init__(self, properties: Properties, param: Callable[[str, object], str]) -> None:
        self.properties, self.notes, self._param = properties, properties.notes, param
        self.virtual = is_virtual(properties)

    @property
    def is_configured(self) -> bool:
        sort = "simple" if self.virtual else "pool"
        return bool(self.properties.under("spring", "task", "execution", sort))

    def keys(self) -> Json:
        keys = self._simple_executor() if self.virtual else self._pooled_executor()
        return {"type": "executor", **keys}

    def _simple_executor(self) -> Json:
        limit = _positive(self.properties, "spring.task.execution.simple.concurrency-limit", 0)
        rejects = self.properties.flag(
            key_of("spring.task.execution.simple.reject-tasks-when-limit-reached")
        )
        return {
            "threads": self._param("executor_limit", limit or "unlimited"),
            "queue": 0,
            "on_full": "abort" if rejects else "block",
        }

    def _pooled_executor(self) -> Json:
        def size(name: str, default: int) -> int:
            value = self.properties.number(key_of(f"spring.task.execution.pool.{name}"))
            return default if value is None else max(int(value), 0)

        core, most, queue = (
            size("core-size", 8),
            size("max-size", _LARGEST_INT),
            size("queue-capacity", _LARGEST_INT),
        )
        if most < max(core, 1):
            raise self.properties.refuse(
                key_of("spring.task.execution.pool.max-size"), "it is below core-size"
            )
        if queue == _LARGEST_INT:
            if core < most < _LARGEST_INT:
                self.notes.warnings.append(
                    "spring.task.execution.pool.max-size is never reached without a queue-capacity"
                )
            return {"threads": self._param("executor_core", max(core, 1))}
        keep_alive = self.properties.duration_ns(key_of("spring.task.execution.pool.keep-alive"))
        return {
            "core": self._param("executor_core", core),
            "max": self._param("executor_max", "unlimited" if most == _LARGEST_INT else most),
            "queue": self._param("executor_queue", queue),
            "keep_alive": self._param(
                "executor_keep_alive",
                duration_text(60 * 10**9 if keep_alive is None else keep_alive),
            ),
        }
