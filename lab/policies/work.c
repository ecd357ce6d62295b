/* The steps that stand for work: sleep and compute. */
#include "policies/kit.h"
#include "support/hot.h"

typedef struct {
    int64_t ns, check_ns, stop_ns;
} Computing;

static void read_sleep(Reader *reader, Node node, Node head, Step *step)
{
    (void)node;
    step->amount = read_value(reader, head, UNIT_DURATION, 0);
}

static void read_compute(Reader *reader, Node node, Node head, Step *step)
{
    step->amount = read_value(reader, head, UNIT_DURATION, 0);
    step->timeout =
        read_value(reader, node_key(reader, node, "check_every"), UNIT_DURATION, ENDLESS);
}

static HOT Flow step_sleep(Engine *engine, Task *task, Frame *frame)
{
    if (frame->phase++ > 0) {
        return wait_finish_step(task);
    }
    if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    }
    int64_t ns =
        value_draw(engine, &frame->step->amount, frame->key, task->ordinal, engine->now_ns);
    int64_t until_ns = engine_deadline(engine, injection_slow(engine, task, ns));
    engine_log(engine, (Event){&EVENT_SLEEP, task, frame->step, .numbers = {until_ns}});
    return wait_begin(engine, task->thread, &SLEEPING, NULL, until_ns);
}

/* Where a marked thread stops that has computed `done_ns`: at its next check, or at the end. */
static int64_t next_check(const Computing *work, int64_t done_ns)
{
    if (work->check_ns == ENDLESS) {
        return work->ns;
    }
    int64_t checks = larger(1, (done_ns + work->check_ns - 1) / work->check_ns);
    return smaller(work->ns, checks * work->check_ns);
}

static void cut_short(Engine *engine, Thread *thread)
{
    Computing *work = STATE(thread->task->frame, Computing);
    if (work->stop_ns < work->ns) {
        return;
    }
    work->stop_ns =
        next_check(work, work->ns - engine->driver->compute_left(engine->driver, thread));
    if (work->stop_ns < work->ns) {
        engine->driver->compute_less(engine->driver, thread, work->ns - work->stop_ns);
    }
}

static const Wait COMPUTING = {.is_work = true, .computes = true, .marked = cut_short};

static Flow step_compute(Engine *engine, Task *task, Frame *frame)
{
    const Step *step = frame->step;
    Computing *work = STATE(frame, Computing);
    if (frame->phase++ == 0) {
        work->ns =
            injection_slow(engine, task, smaller(value_take(engine, task, &step->amount), LARGEST));
        work->ns = replica_cost(task->replica, replica_warm_up(engine, task->replica, work->ns));
        work->check_ns = larger(value_take(engine, task, &step->timeout), 1);
    } else if (work->stop_ns == work->ns) {
        return FLOW_DONE;
    } else if (wait_check_interrupt(engine, task)) {
        return task_fail(task, ERROR_INTERRUPTED);
    } else {
        work->ns -= work->stop_ns;
    }
    engine_log(engine, (Event){&EVENT_COMPUTE, task, step, .numbers = {work->ns, work->check_ns}});
    work->stop_ns = task->thread->marked || task_must_stop(task) ? next_check(work, 0) : work->ns;
    return wait_compute(engine, task, &COMPUTING, work->stop_ns);
}

static double advise_sleep(Advisor *advisor, const Step *step, const Setting *setting)
{
    return advice_work(advisor, &step->amount, setting);
}

static double advise_compute(Advisor *advisor, const Step *step, const Setting *setting)
{
    double ns = advice_work(advisor, &step->amount, setting) *
                (setting->service ? (double)setting->service->cost / 1e9 : 1);
    if (setting->service && !setting->service->shares_cores &&
        !cores_are_limited(&setting->service->cores) &&
        cores_are_limited(&advisor->scenario->cores)) {
        advice_warn(
            advisor,
            "cores: the top-level cores do not limit the tasks of service \"%s\"; set %s.cores, to \"shared\" if they should",
            setting->service->name, setting->service->path);
    }
    if (setting->service && isfinite(setting->per_second * ns)) {
        advisor->cpu_demand[setting->service->index] += setting->per_second * ns / 1e9;
    }
    return ns;
}

static const StepType SLEEP = {
    "Waits and keeps its thread.",
    KEYS({"sleep", "duration"}, WAIT_KEYS),
    read_sleep,
    step_sleep,
    advise_sleep,
};

static const StepType COMPUTE = {
    "Needs this much of a core.",
    KEYS({"compute", "duration"}, {"check_every", "duration"}, WAIT_KEYS),
    read_compute,
    step_compute,
    advise_compute,
};

static void offer_changes(Offers *offers, const Site *site)
{
    if (site_says(site, "on_interrupt", "ignore")) {
        offer_value(offers, site, CHANGE_SETTING, "stopping the work when it is interrupted",
                    "on_interrupt", json_string("stop"));
    }
    const Cores *cores = site_is(site, "service") ? &site->service->cores
                         : site_is(site, "top")   ? &offers->scenario->cores
                                                  : NULL;
    if (cores && cores->point_count == 1 && cores->points->tasks == 1 &&
        !site_get(site, "cores.curve")) {
        offer_sizes(offers, site, CHANGE_CAPACITY, "more cores",
                    cores->period_ns ? "cores.quota" : "cores", UNIT_NUMBER, cores->size, MORE);
    }
}

const Policy WORK_POLICY = {.steps = {&SLEEP, &COMPUTE}, .offer_changes = offer_changes};
