"""Small bugs to plant in the lab. Each gives the file under lab/, the right text and the wrong."""

BUGS = {
    "a line that keeps its turn": (
        "policies/lines.c",
        "if (order == ORDER_TURNS) {\n        move_back",
        "if (false) {\n        move_back",
    ),
    "the lowest priority first": (
        "policies/lines.c",
        "link)->number < number",
        "link)->number > number",
    ),
    "a victim of the newcomer's own priority": (
        "policies/lines.c",
        "->number < priority",
        "->number <= priority",
    ),
    "keys that share a copy": ("core/keyed.c", "tfind(&(Copy){key}", "tfind(&(Copy){key / 2}"),
    "a key that is sent next door": (
        "policies/fleet/balancer.c",
        "in[request_key %",
        "in[(request_key + 1) %",
    ),
    "a crash that is never noticed": (
        "policies/fleet/balancer.c",
        "member->is_noticed = true;",
        "",
    ),
    "a slow start with a floor of a half": (
        "policies/fleet/balancer.c",
        "larger(BILLION / 10,",
        "larger(BILLION / 2,",
    ),
    "a first restart that waits": (
        "policies/fleet/life.c",
        "member->doublings = earlier + 1;",
        "member->doublings = ++earlier;",
    ),
    "a quota that one task alone spends": (
        "scenario/cores.c",
        "quota->used_ns + first_ns * tasks",
        "quota->used_ns + first_ns",
    ),
    "a delay that ignores its count": ("core/injection.c", "engine->delays[index].struck++;", ""),
    "a zone of one replica": (
        "scenario/model.h",
        "injection->zones ? replica % injection->zones : replica",
        "replica",
    ),
    "a queue one too long": (
        "policies/executor/executor.c",
        "->unstarted >= spec_of(pool)->queue",
        "->unstarted > spec_of(pool)->queue",
    ),
    "a pool one thread too large": (
        "policies/executor/executor.c",
        "pool->workers.length < spec->max &&",
        "pool->workers.length <= spec->max &&",
    ),
    "a worker that takes the newest": (
        "policies/executor/executor.c",
        "order == ORDER_LIFO ?",
        "order != ORDER_FIFO || pool ?",
    ),
    "a cancelled task that frees its slot": (
        "policies/executor/executor.c",
        "if (spec_of(pool)->remove_cancelled)",
        "if (pool)",
    ),
    "a core thread that retires": (
        "policies/executor/executor.c",
        "pool->workers.length > spec->core &&",
        "pool->workers.length > 0 &&",
    ),
    "blocked submitters that are forgotten": (
        "policies/executor/executor.c",
        "pool->blocked.first && !is_full(pool)",
        "pool->blocked.first && false",
    ),
    "a lost wake-up after a grant": (
        "core/thread.c",
        "if (wake != WAKE_EXPIRED) {",
        "if (wake != WAKE_EXPIRED && engine->events % 5 != 0) {",
    ),
    "a deadline that beats work due at the same time": (
        "core/thread.c",
        "deadline_ns, wait->timer);",
        "deadline_ns, wait->timer == TURN_DEADLINE ? TURN_READY : wait->timer);",
    ),
    "an ignored interrupt that stops the wait": (
        "core/thread.c",
        "if (task->frame->step->ignore_interrupt)",
        "if (false)",
    ),
    "a release skipped on interrupt": (
        "policies/semaphore/semaphore.c",
        "if (frame->phase == HOLDING) {",
        "if (frame->phase == HOLDING) {"
        " if (task->failure.error == ERROR_INTERRUPTED) { return FLOW_DONE; }",
    ),
    "a permit given back twice": (
        "policies/semaphore/semaphore.c",
        "move_permits(engine, semaphore, -count, -held);",
        "move_permits(engine, semaphore, -2 * count, -held);",
    ),
    "a grant to the last waiter": (
        "policies/semaphore/semaphore.c",
        ": semaphore->resource.waiters.first;",
        ": semaphore->resource.waiters.last;",
    ),
    "a thief at the wrong end": (
        "policies/stealing/deques.c",
        "stocked[pick_victim(stealing)]->deque.first",
        "stocked[pick_victim(stealing)]->deque.last",
    ),
    "an owner at the wrong end": (
        "policies/stealing/deques.c",
        "thief->deque.first : thief->deque.last",
        "thief->deque.last : thief->deque.first",
    ),
    "a spare thread past the ceiling": (
        "policies/stealing/compensation.c",
        "length < spec->max_threads",
        "length <= spec->max_threads",
    ),
    "an idle worker that is never signalled": (
        "policies/stealing/compensation.c",
        "    if (pool->idle.last) {\n        wake_idle_worker(engine, pool);",
        "    if (pool->idle.last) {",
    ),
    "one attempt too many": (
        "policies/retry/retry.c",
        "attempt->number >= attempt->entry->attempts",
        "attempt->number > attempt->entry->attempts",
    ),
    "a backoff that never grows": (
        "policies/retry/backoff.c",
        "scale_by(backoff->delay_ns, spec->factor)",
        "backoff->delay_ns",
    ),
    "a retry that costs no token": ("policies/retry/budget.c", "budget->spent += ONE_TOKEN;", ""),
    "an interrupt that outlives its task": (
        "core/task.c",
        "thread->role == ROLE_WORKER && !thread->task",
        "false",
    ),
    "a timeout one nanosecond early": (
        "core/engine.h",
        "ENDLESS : engine->now_ns + ns;",
        "ENDLESS : engine->now_ns + ns - (ns > 0);",
    ),
    "waste that a later join does not undo": (
        "core/family.c",
        "child->left_ns = group->left_ns;",
        "child->left_ns = smaller(child->left_ns, group->left_ns);",
    ),
    "a window that includes its end": (
        "core/accounts.c",
        "at < window->to_ns",
        "at <= window->to_ns",
    ),
    "a wrong default for fairness": (
        "policies/semaphore/semaphore.c",
        '"fair"), true)',
        '"fair"), false)',
    ),
    "a wrong default for min_runnable": (
        "policies/stealing/stealing.c",
        '"min_runnable"), UNIT_COUNT, 1)',
        '"min_runnable"), UNIT_COUNT, 0)',
    ),
    "an off-by-one percentile": (
        "core/statistics.c",
        "(thousandths[i] * total + 999) / 1000",
        "thousandths[i] * total / 1000 + (total > 0)",
    ),
    "an unanswered request that does not count": (
        "core/accounts.c",
        "if (!is_pending) {",
        "if (!is_pending && false) {",
    ),
    "a slow answer that counts as good": (
        "core/accounts.c",
        "ok && response_ns <= task->kind->objective->within_ns",
        "ok",
    ),
    "a child error with the last child's cause": (
        "core/family.c",
        "return first && first->id < child->id ? first : child;",
        "first = child;",
    ),
    "an injection that ends late": (
        "core/injection.c",
        "engine->now_ns < until_ns",
        "engine->now_ns / 2 < until_ns",
    ),
    "a call through an open breaker": (
        "policies/breaker.c",
        "breaker->state == CLOSED ||",
        "breaker->state != HALF_OPEN ||",
    ),
    "a breaker that never forgets": (
        "policies/breaker.c",
        "number - breaker->spec->window);",
        "-1);",
    ),
    "a token that is never spent": (
        "policies/rate_limiter.c",
        "spec->period_ns ? 1 : ONE_TOKEN;",
        "spec->period_ns ? 1 : 0;",
    ),
    "a throttle that allows half": (
        "policies/retry/throttle.c",
        "2 * ((Throttle *)resource)->spent < spec->tokens",
        "((Throttle *)resource)->spent < spec->tokens",
    ),
    "a deadline that spares descendants at work": (
        "policies/deadline.c",
        "task->doomed = task->has_expiry = true;",
        "",
    ),
    "a hedge with a copy too many": (
        "policies/copies/copies.c",
        "copies->left > 0 &&",
        "copies->left >= 0 &&",
    ),
    "a newcomer that passes a fair line": (
        "policies/semaphore/semaphore.c",
        "!must_stand_behind(semaphore, task)",
        "true",
    ),
    "a limit that grows too fast": (
        "policies/semaphore/limit.c",
        "limit->estimate += 1;",
        "limit->estimate += 2;",
    ),
    "fresh work that is dropped": (
        "policies/executor/executor.c",
        "engine->now_ns - task->since_ns >",
        "engine->now_ns >",
    ),
    "a rotation that stands still": (
        "policies/fleet/balancer.c",
        "fleet->rotation = best->replica.index + 1;\n    return best;",
        "fleet->rotation = best->replica.index;\n    return best;",
    ),
    "two choices that take the busier": (
        "policies/fleet/balancer.c",
        "second->load < first->load ? first : second;",
        "second; if (second->load < first->load) { return first; }",
    ),
    "the last replica that is ejected": (
        "policies/fleet/balancer.c",
        "fleet->in_count > 1",
        "true",
    ),
    "a crash that keeps shared permits": (
        "policies/semaphore/semaphore.c",
        "frame->phase == BEGIN || frame->step->resource->service",
        "true",
    ),
    "an entry that never expires": (
        "policies/cache/lookup.c",
        "now_ns < entry->until_ns) {",
        "now_ns >= 0) {",
    ),
    "a cache that never coalesces": (
        "policies/cache/lookup.c",
        "spec->coalesces ? RESULT_COALESCED : RESULT_MISS",
        "RESULT_MISS",
    ),
    "a failed delivery that always comes again at once": (
        "policies/copies/deliver.c",
        "(spec->requeues && was_given_back)",
        "(spec && was_given_back)",
    ),
    "an autoscaler that rounds down": (
        "policies/fleet/scaling.c",
        "ceil(ratio * (double)counted)",
        "floor(ratio * (double)counted)",
    ),
    "a deploy past its surge": (
        "policies/fleet/scaling.c",
        "rollout.new < rollout.wanted + surge",
        "rollout.new <= rollout.wanted + surge",
    ),
    "a probe that kills too soon": (
        "policies/fleet/probe.c",
        "++probing->failures < probing->spec->failures",
        "++probing->failures + 1 < probing->spec->failures",
    ),
}
