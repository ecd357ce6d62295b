"""The words of Spring's own keys. Any other part of a key may be private, and is never shown."""

import re
from difflib import SequenceMatcher

_MOST_LETTERS_WRONG = 2
_VOCABULARY = """
accept acquire activate active alive amqp application async attempts await aws backoff batch bucket
burst cache caffeine capacity cassandra channel checkout client clients cloud concurrency concurrent
config connect connection connections consumer consumers context core couchbase count data
datasource dbcp2 default delay delivery direct druid duration dynamic elasticsearch enabled
execution executor expire factor fallback feign fetch filters first flyway for gateway grpc
hibernate hikari http httpclient hystrix idle in initial interval isolation jdbc jedis jetty jms jpa
kafka keep keepalive lettuce life lifecycle lifetime limit limiter listener live loadbalancer login
mail main management master max maximum messages milliseconds min minimum mongodb ms multiplier mvc
neo4j netty oauth2 of okhttp open openfeign path per period phase policy poll pool port prefetch
primary probability producer profiles properties query queue r2dbc rabbitmq rate reactive read
receive records redis reject rejected replenish reply request requests resources response retries
retry ribbon route routes sampler sampling scheduling security server servlet session shutdown
simple size sleuth smtp socket spare spring sqs ssl statement stream task tasks template termination
thread threads time timeout to tomcat total tracing transaction type undertow validation view
virtual wait web webflux when worker write
"""
_WORDS = frozenset(_VOCABULARY.split())


def is_known_part(part: str) -> bool:
    words = re.split(r"[-_]|(?<=[a-z])(?=[A-Z])", part)
    return all(each.lower() in _WORDS for each in words)


def looks_like(key: tuple[str, ...], known: tuple[str, ...]) -> bool:
    a, b = ".".join(key), ".".join(known)
    if abs(len(a) - len(b)) > _MOST_LETTERS_WRONG or key[:1] != known[:1]:
        return False
    shared = sum(block.size for block in SequenceMatcher(None, a, b).get_matching_blocks())
    return len(a) + len(b) - 2 * shared <= _MOST_LETTERS_WRONG
