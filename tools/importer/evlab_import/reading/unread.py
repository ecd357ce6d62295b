"""Settings that were not read, and that their owner may think take effect."""

import re

from ..notes import Notes
from .properties import Properties, key_of
from .spring_words import looks_like

_RENAMED = {
    "server.tomcat.max-threads": "server.tomcat.threads.max",
    "server.tomcat.min-spare-threads": "server.tomcat.threads.min-spare",
    "spring.datasource.hikari.max-pool-size": "spring.datasource.hikari.maximum-pool-size",
    "spring.datasource.maximum-pool-size": "spring.datasource.hikari.maximum-pool-size",
    "spring.datasource.max-active": "spring.datasource.hikari.maximum-pool-size",
}
_NOT_MODELLED = {
    **dict.fromkeys(("server.undertow", "server.jetty", "server.netty"), "Tomcat stands in for it"),
    **{
        f"spring.datasource.{pool}": "HikariCP stands in for it"
        for pool in ("druid", "dbcp2", "tomcat", "oracleucp")
    },
    "spring.config.import": "give what it names with --spring",
}

_OF_CAPACITY = re.compile(
    r"timeout|timetolive|pool|concurren|retr(y|ies)|attempts|backoff|limit|sampl|thread|queuecapacity"
    r"|prefetch|poll|connection|max(active|wait|total|idle|perroute)|replenishrate|burstcapacity"
)
_MOST_NAMED = 12


def note_unread(properties: Properties, notes: Notes) -> None:
    """Call it last, when every setting that counts has been asked for."""
    for old, new in _RENAMED.items():
        if properties.under(*key_of(old)):
            notes.warnings.append(f"Spring Boot silently ignores {old}; it is now {new}")
    for name, instead in _NOT_MODELLED.items():
        if properties.under(*key_of(name)):
            notes.left_out.append(f"{name}: {instead}")
    known = [key for key in properties.asked if key[:1] in (("server",), ("spring",))]
    for key in properties.values:
        if not properties.was_asked(key) and any(looks_like(key, each) for each in known):
            notes.warnings.append(
                f"Spring Boot silently ignores {properties.name(key)}; is it misspelt?"
            )
    names = (
        properties.name(key)
        for key in properties.values
        if not properties.was_asked(key)
        and key[:1] not in (("resilience4j",), ("logging",))
        and _OF_CAPACITY.search(".".join(key[-3:]))
    )
    if unread := list(dict.fromkeys(names)):
        more = f", and {len(unread) - _MOST_NAMED:,} more" if len(unread) > _MOST_NAMED else ""
        notes.left_out.append(
            f"settings that may bear on capacity or time: {', '.join(unread[:_MOST_NAMED])}{more}"
        )
