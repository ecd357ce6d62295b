/* Warnings about settings that are legal but known to do harm. They come from one walk over the
 * steps that each source can reach, with means in place of draws. */
#include "scenario/scenario.h"

#include "support/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

enum {
    MOST_STEPS_WALKED = 100000,
    MOST_FORK_DEPTH = 16,
};

typedef struct {
    const Scenario *scenario;
    json_t *warnings; /* used as an ordered set */
    double *demand;   /* by resource: how many workers or permits the load needs */
    bool *walking;    /* by kind, so that recursion is walked once */
    int fuel;
} Advisor;

typedef struct Hold {
    const ResourceSpec *semaphore;
    const struct Hold *outer;
} Hold;

/* What surrounds a list of steps. */
typedef struct {
    const ResourceSpec *pool;
    double threads;    /* how many tasks can be here at once */
    double per_second; /* how often it runs; 0 if that depends on the service */
    const Hold *holds;
    const Step *retry, *timed_join, *later_join;
    double attempts;
    int depth;
} Setting;

static __attribute__((format(printf, 2, 3))) void warn(Advisor *advisor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *text = json_vsprintf(format, arguments);
    va_end(arguments);
    json_object_set_new(advisor->warnings, json_string_value(text), text);
}

static double amount(int64_t quantity)
{
    return quantity == ENDLESS ? INFINITY : (double)quantity;
}

/* A phased value counts as its first phase: the others are usually faults and spikes. */
static double mean(const Value *value)
{
    double sum = 0;
    switch (value->form) {
    case VALUE_UNIFORM:
        return ((double)value->low + (double)value->high) / 2;
    case VALUE_LOGNORMAL:
        return (double)value->low *
               exp(pow(log((double)value->high / (double)value->low) / 2.326, 2) / 2);
    case VALUE_PERCENTILES:
        for (size_t i = 1; i < value->entry_count; i++) {
            sum += (mean(&value->entries[i - 1]) + mean(&value->entries[i])) / 2 *
                   (double)(value->marks[i] - value->marks[i - 1]) / 1e9;
        }
        return sum;
    case VALUE_CYCLE:
        for (size_t i = 0; i < value->entry_count; i++) {
            sum += mean(&value->entries[i]);
        }
        return sum / (double)value->entry_count;
    case VALUE_PHASES:
        return mean(&value->entries[0]);
    case VALUE_JAVA_INT:
        return (double)(value->low - 1) / 2 * (value->unit == UNIT_NUMBER ? 1e9 : 1);
    default:
        return amount(value->low);
    }
}

/* The size that an executor can really reach. */
static int64_t reachable_threads(const ExecutorSpec *spec)
{
    return spec->queue == ENDLESS && !spec->threads_first ? larger(spec->core, 1) : spec->max;
}

static double capacity(const ResourceSpec *resource)
{
    switch (resource->type) {
    case RESOURCE_EXECUTOR:
        return amount(reachable_threads(&resource->executor));
    case RESOURCE_STEALING:
        return amount(resource->stealing.parallelism);
    case RESOURCE_SEMAPHORE:
        return amount(resource->semaphore.permits);
    default:
        return INFINITY;
    }
}

/* The first join among these steps that takes children of `group`. */
static const Step *find_join(Advisor *advisor, const Step *step, size_t group)
{
    for (; step && advisor->fuel-- > 0; step = step->next) {
        if (step->type == STEP_JOIN &&
            (step->join.selection.scope == SELECT_ALL || step->join.selection.group == group)) {
            return step;
        }
        bool nests = step->type != STEP_FORK && step->type != STEP_BATCHES;
        const Step *inner = nests ? find_join(advisor, step->body, group) : NULL;
        if (inner) {
            return inner;
        }
    }
    return NULL;
}

static bool has_timeout(const Step *step)
{
    return isfinite(mean(&step->timeout));
}

static void check_timeout(Advisor *advisor, const Step *step, const Setting *setting)
{
    const Step *outer = setting->timed_join;
    if (outer && has_timeout(step) && mean(&step->timeout) > mean(&outer->timeout)) {
        warn(advisor,
             "%s: this timeout of %s is above the %s after which %s stops waiting for it; make "
             "inner timeouts the shorter ones",
             step->path, text_duration((int64_t)fmin(mean(&step->timeout), 0x1p62)).text,
             text_duration((int64_t)fmin(mean(&outer->timeout), 0x1p62)).text, outer->path);
    }
}

static void check_join(Advisor *advisor, const ResourceSpec *pool, const Step *join,
                       const Setting *setting)
{
    if (!pool || pool->type != RESOURCE_EXECUTOR || pool->executor.max == ENDLESS) {
        return;
    }
    const ExecutorSpec *spec = &pool->executor;
    if (pool == setting->pool && !join->join.non_blocking &&
        (spec->queue > 0 || spec->on_full == ON_FULL_BLOCK)) {
        warn(advisor,
             "%s: a blocking join on the task's own pool \"%s\" stalls once all %s workers wait "
             "there; use a second pool, or \"blocking\": false",
             join->path, pool->name, text_count(reachable_threads(spec)).text);
    }
    bool discards = spec->on_full == ON_FULL_DISCARD || spec->on_full == ON_FULL_DISCARD_OLDEST;
    if (discards && spec->queue != ENDLESS && !has_timeout(join)) {
        warn(advisor,
             "%s: this join has no timeout, and waits forever for a task that \"%s\" discards; add "
             "a timeout, or use \"abort\"",
             join->path, pool->name);
    }
}

static double walk(Advisor *advisor, const Step *step, const Setting *setting);

static void add_demand(Advisor *advisor, const ResourceSpec *resource, double per_second, double ns)
{
    if (resource && isfinite(per_second * ns)) {
        advisor->demand[resource->index] += per_second * ns / 1e9;
    }
}

static double walk_task(Advisor *advisor, const Kind *kind, Setting setting)
{
    if (advisor->walking[kind->index] || ++setting.depth > MOST_FORK_DEPTH) {
        return 0;
    }
    if (setting.pool) {
        setting.threads = fmin(setting.threads, capacity(setting.pool));
    }
    advisor->walking[kind->index] = true;
    double ns = walk(advisor, kind->steps, &setting);
    advisor->walking[kind->index] = false;
    add_demand(advisor, setting.pool, setting.per_second, ns);
    return ns;
}

static double walk_fork(Advisor *advisor, const Step *step, const Setting *setting)
{
    const Step *join = find_join(advisor, step->next, step->fork.group);
    join = join ? join : setting->later_join;
    double count = step->fork.style == FORK_COUNT ? mean(&step->amount) : 1;
    if (count == 0) {
        return 0;
    }
    if (join) {
        check_join(advisor, step->resource, join, setting);
    }
    Setting inner = *setting;
    inner.pool = step->resource;
    inner.threads *= count;
    inner.per_second *= count;
    inner.holds = NULL;
    inner.later_join = NULL;
    if (!join) {
        inner.timed_join = NULL;
    } else if (has_timeout(join)) {
        inner.timed_join = join;
    }
    double ns = walk_task(advisor, step->fork.kind, inner);
    return join && !join->join.non_blocking ? fmin(ns, mean(&join->timeout)) : 0;
}

static double walk_hold(Advisor *advisor, const Step *step, Setting inner)
{
    Hold hold = {step->resource, inner.holds};
    double depth = 0;
    for (const Hold *one = &hold; one; one = one->outer) {
        depth += one->semaphore == step->resource;
    }
    double needed = inner.threads * (depth - 1) + 1;
    if (depth > 1 && capacity(step->resource) < needed) {
        warn(advisor, "%s: nested holds of \"%s\" can deadlock with %s permits; %s%s would be safe",
             step->path, step->resource->name, text_count(step->resource->semaphore.permits).text,
             needed < 0x1p62 ? "threads x (depth - 1) + 1 = " : "with unlimited threads, no number",
             needed < 0x1p62 ? text_count((int64_t)ceil(needed)).text : "");
    }
    inner.holds = &hold;
    double ns = walk(advisor, step->body, &inner);
    add_demand(advisor, step->resource, inner.per_second, ns);
    return ns;
}

static double walk_retry(Advisor *advisor, const Step *step, Setting inner)
{
    double attempts = mean(&step->amount);
    if (attempts > 1 && !step->resource) {
        inner.attempts *= attempts;
        if (inner.retry) {
            warn(advisor,
                 "%s: this retry runs inside %s, so one request can make %s attempts; retry at one "
                 "level, or add a budget",
                 step->path, inner.retry->path,
                 inner.attempts < 0x1p62 ? text_count((int64_t)inner.attempts).text : "unlimited");
        }
        inner.retry = step;
    }
    return attempts > 0 ? walk(advisor, step->body, &inner) : 0;
}

static double walk_times(Advisor *advisor, const Step *steps, Setting inner, double times)
{
    inner.per_second *= times;
    return times > 0 ? times * walk(advisor, steps, &inner) : 0;
}

static double walk_choose(Advisor *advisor, const Step *step, Setting inner)
{
    double total = 0;
    double ns = 0;
    for (size_t i = 0; i < step->choose.count; i++) {
        total += mean(&step->choose.branches[i].weight);
    }
    for (size_t i = 0; i < step->choose.count && total > 0; i++) {
        const Branch *branch = &step->choose.branches[i];
        ns += walk_times(advisor, branch->steps, inner, mean(&branch->weight) / total);
    }
    return ns;
}

static double walk_step(Advisor *advisor, const Step *step, const Setting *setting)
{
    if (step->type == STEP_JOIN || step->type == STEP_HOLD || step->type == STEP_ACQUIRE) {
        check_timeout(advisor, step, setting);
    }
    Setting inner = *setting;
    const Step *join =
        step->body || step->type == STEP_CHOOSE ? find_join(advisor, step->next, 0) : NULL;
    inner.later_join =
        join && join->join.selection.scope == SELECT_ALL ? join : setting->later_join;
    switch (step->type) {
    case STEP_SLEEP:
    case STEP_COMPUTE:
        return mean(&step->amount);
    case STEP_FORK:
        return walk_fork(advisor, step, setting);
    case STEP_HOLD:
        return walk_hold(advisor, step, inner);
    case STEP_RETRY:
        return walk_retry(advisor, step, inner);
    case STEP_REPEAT:
        return walk_times(advisor, step->body, inner, mean(&step->amount));
    case STEP_CHOOSE:
        return walk_choose(advisor, step, inner);
    case STEP_TRY:
        walk_times(advisor, step->handlers.catch_steps, inner, 1e-9);
        return walk(advisor, step->body, &inner) +
               walk(advisor, step->handlers.finally_steps, &inner);
    case STEP_BATCHES:
        return walk(advisor, step->body, &inner);
    case STEP_MANAGED: {
        double ns = walk(advisor, step->body, &inner);
        return inner.pool && inner.pool->type == RESOURCE_STEALING ? 0 : ns;
    }
    default:
        return 0;
    }
}

/* Returns the mean time that the steps take when nothing has to queue. */
static double walk(Advisor *advisor, const Step *step, const Setting *setting)
{
    double ns = 0;
    for (; step && advisor->fuel-- > 0; step = step->next) {
        ns += walk_step(advisor, step, setting);
    }
    return ns;
}

static bool has_end(const Scenario *scenario, const SourceSpec *source)
{
    const Value *rate = &source->rate;
    bool fades = rate->form == VALUE_PHASES && mean(&rate->entries[rate->entry_count - 1]) == 0;
    return fades || scenario->until_ns != ENDLESS || isfinite(mean(&source->until)) ||
           isfinite(mean(&source->count));
}

/* Sources that follow one another in time do not add up, so load is judged at each start. */
static bool is_running_at(const SourceSpec *source, double ns)
{
    return mean(&source->start) <= ns && ns < mean(&source->until);
}

static void walk_source(Advisor *advisor, const SourceSpec *source)
{
    Setting setting = {.pool = source->pool, .threads = mean(&source->count), .attempts = 1};
    if (source->type == SOURCE_CLIENTS) {
        setting.threads = fmin(setting.threads, mean(&source->clients));
    } else if (source->type != SOURCE_EVERY) {
        setting.per_second = mean(&source->rate) / 1e9;
    } else if (mean(&source->pause) > 0 && !isfinite(setting.threads)) {
        setting.per_second = 1e9 / mean(&source->pause);
    }
    walk_task(advisor, source->kind, setting);
}

static void check_load_at(Advisor *advisor, double ns)
{
    const Scenario *scenario = advisor->scenario;
    for (size_t i = 0; i < scenario->source_count && advisor->fuel-- > 0; i++) {
        if (is_running_at(&scenario->sources[i], ns)) {
            walk_source(advisor, &scenario->sources[i]);
        }
    }
    for (size_t i = 0; i < scenario->resource_count && advisor->fuel-- > 0; i++) {
        const ResourceSpec *resource = &scenario->resources[i];
        if (advisor->demand[i] > capacity(resource) * 1.0001) {
            warn(advisor,
                 "resources.%s: the offered load needs %.4g %s on average, and there are %.0f",
                 resource->name, advisor->demand[i],
                 resource->type == RESOURCE_SEMAPHORE ? "permits" : "workers", capacity(resource));
        }
        advisor->demand[i] = 0;
    }
}

static void check_growth(Advisor *advisor, const ResourceSpec *resource)
{
    const ExecutorSpec *spec = &resource->executor;
    if (resource->type == RESOURCE_EXECUTOR && reachable_threads(spec) < spec->max) {
        warn(advisor,
             "resources.%s: \"max\" is never reached, since the pool grows past %s only when its "
             "queue is full; bound the queue, raise \"core\", or use \"grow\": \"threads_first\"",
             resource->name, text_count(reachable_threads(spec)).text);
    }
}

/* An expectation of an empty window holds for the wrong reason. */
static void check_windows(Advisor *advisor)
{
    const Scenario *scenario = advisor->scenario;
    double load_ends_ns = 0;
    for (size_t i = 0; i < scenario->source_count; i++) {
        load_ends_ns = fmax(load_ends_ns, mean(&scenario->sources[i].until));
    }
    load_ends_ns = fmin(load_ends_ns, amount(scenario->until_ns));
    for (size_t i = 0; i < scenario->window_count; i++) {
        if ((double)scenario->windows[i].from_ns >= load_ends_ns) {
            warn(advisor, "windows.%s: it starts after the load has ended, so it may hold no tasks",
                 scenario->windows[i].name);
        }
    }
}

static bool is_fraction(json_t *value)
{
    return json_real_value(value) != floor(json_real_value(value));
}

/* Whoever writes {"min": 0.99} means a share, and would pass with one task. */
static void check_bounds(Advisor *advisor, const char *block)
{
    const char *path;
    json_t *wanted;
    json_object_foreach (json_object_get(advisor->scenario->json, block), path, wanted) {
        if (is_fraction(wanted) || is_fraction(json_object_get(wanted, "min")) ||
            is_fraction(json_object_get(wanted, "max"))) {
            warn(advisor, "%s.%s: the figure is a whole %s", block, path,
                 figure_is_duration(path) ? "number of nanoseconds; give a unit, as in \"1.5s\""
                                          : "count, not a share");
        }
    }
}

json_t *scenario_advise(const Scenario *scenario)
{
    Advisor advisor = {
        .scenario = scenario,
        .warnings = json_object(),
        .demand = memory_allocate(scenario->resource_count, sizeof(double)),
        .walking = memory_allocate(scenario->kind_count, sizeof(bool)),
        .fuel = MOST_STEPS_WALKED,
    };
    for (size_t i = 0; i < scenario->resource_count; i++) {
        check_growth(&advisor, &scenario->resources[i]);
    }
    for (size_t i = 0; i < scenario->source_count; i++) {
        const SourceSpec *source = &scenario->sources[i];
        if (!has_end(scenario, source)) {
            warn(
                &advisor,
                "%s: this source never ends, so a limit will stop the run; give it \"count\" or \"until\"",
                source->path);
        }
        check_load_at(&advisor, mean(&source->start));
    }
    check_windows(&advisor);
    check_bounds(&advisor, "expect");
    check_bounds(&advisor, "expect_real");
    free(advisor.demand);
    free(advisor.walking);
    return advisor.warnings;
}
