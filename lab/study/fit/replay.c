/* A run of the model in which the measured arrivals take the place of its own load. */
#include "study/fit/measurement.h"

#include "clock/clock.h"
#include "study/judge/experiment.h"
#include "support/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    EVENTS_OF_A_REQUEST = 1000
};

static const int64_t LEAST_GRACE_NS = 60 * BILLION;

typedef struct {
    const Measurement *measurement;
    size_t *streams; /* by kind, from 1 */
    Answer *answers;
    size_t count;
} Replay;

/* A histogram knows only the bucket, so the model may know no more. */
static int64_t as_measured(json_t *bounds, int64_t took_ns, size_t turn)
{
    int64_t low_ns = 0;
    for (size_t i = 0; json_array_size(bounds) > 0; i++) {
        bool is_last = i == json_array_size(bounds);
        int64_t high_ns =
            is_last ? 2 * low_ns : 1000 * json_integer_value(json_array_get(bounds, i));
        if (is_last || took_ns <= high_ns) {
            return low_ns + (int64_t)(hash_mix(turn, 1) % (uint64_t)(high_ns - low_ns + 1));
        }
        low_ns = high_ns;
    }
    return took_ns;
}

static void note_answer(void *context, const Kind *kind, int64_t came_ns, int64_t took_ns, bool ok)
{
    Replay *replay = context;
    const Measurement *measurement = replay->measurement;
    size_t stream = replay->streams[kind->index];
    if (stream > 0 && stream <= measurement->kind_count) {
        took_ns =
            as_measured(json_object_get(measurement->json, "bounds_us"), took_ns, replay->count);
        replay->answers[replay->count++] = (Answer){came_ns, took_ns, (uint32_t)stream - 1, !ok};
    }
}

static bool is_a_route(const Measurement *measurement, const Kind *kind)
{
    json_t *routes = json_object_get(measurement->json, "routes");
    bool is = false;
    for (size_t i = 0; i < json_array_size(routes); i++) {
        is |= strcmp(json_string_value(json_array_get(routes, i)), kind->name) == 0;
    }
    return is;
}

/* A route that the log lacks was not asked for. Whatever else the model sends goes on. */
static void set_sources(Replay *replay, Experiment *experiment)
{
    const Measurement *measurement = replay->measurement;
    for (size_t i = 0; i < experiment->scenario.source_count; i++) {
        SourceSpec *source = &experiment->sources[i];
        size_t at = 0;
        while (at < measurement->stream_count &&
               strcmp(measurement->streams[at].name, source->kind->name) != 0) {
            at++;
        }
        if (at < measurement->stream_count && !replay->streams[source->kind->index]) {
            const Stream *stream = &measurement->streams[at];
            replay->streams[source->kind->index] = at + 1;
            source->type = SOURCE_EVERY;
            source->start = (Value){VALUE_PLAIN, UNIT_DURATION, stream->first_ns};
            source->until = (Value){VALUE_PLAIN, UNIT_DURATION, ENDLESS};
            source->count = (Value){VALUE_PLAIN, UNIT_COUNT, (int64_t)stream->count};
            source->pause =
                (Value){VALUE_CYCLE, UNIT_DURATION, .entry_count = stream->count + 1, stream->gaps};
        } else if (at < measurement->stream_count || is_a_route(measurement, source->kind)) {
            experiment_take_out_source(experiment, i);
        } else if (source->type != SOURCE_EVERY && source->start.low == 0) {
            source->until = (Value){VALUE_PLAIN, UNIT_DURATION, measurement->last_ns};
        }
    }
}

Cell *measurement_replay(const Measurement *measurement, const Scenario *scenario, int64_t seed)
{
    Replay replay = {measurement, memory_allocate(scenario->kind_count, sizeof(size_t)),
                     memory_allocate(measurement->requests, sizeof(Answer))};
    Experiment experiment;
    experiment_init(&experiment, &(RunIdentity){scenario, "", seed}, 0);
    set_sources(&replay, &experiment);
    Scenario *changed = &experiment.scenario;
    changed->until_ns = measurement->last_ns + larger(LEAST_GRACE_NS, 2 * measurement->longest_ns);
    changed->limits.events =
        larger(changed->limits.events, EVENTS_OF_A_REQUEST * (int64_t)measurement->requests);
    Tally *tally = virtual_run(
        &(RunSettings){changed, seed, .answered = note_answer, .answered_context = &replay});
    Cell *profile = tally->status == STATUS_WATCHDOG
                        ? NULL
                        : profile_of(measurement, replay.answers, replay.count);
    tally_destroy(tally);
    experiment_finish(&experiment);
    free(replay.streams);
    free(replay.answers);
    return profile;
}
