"""Every policy, in the order in which their hooks run."""

from . import (
    breaker,
    cache,
    deadline,
    deliver,
    executor,
    gate,
    hedge,
    keys,
    rate_limiter,
    replicas,
    retry,
    scaling,
    semaphore,
    services,
    stealing,
)

POLICIES = (
    executor.POLICY,
    stealing.POLICY,
    semaphore.POLICY,
    gate.POLICY,
    retry.POLICY,
    deadline.POLICY,
    hedge.POLICY,
    deliver.POLICY,
    breaker.POLICY,
    rate_limiter.POLICY,
    replicas.POLICY,
    scaling.POLICY,
    cache.POLICY,
    keys.POLICY,
    services.POLICY,
)
