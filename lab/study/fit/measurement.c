#include "study/fit/measurement.h"

#include "study/companion.h"
#include "support/fatal.h"
#include "support/memory.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_SLOTS = 120,
    REQUESTS_OF_A_SLOT = 40,
    TIMES_AS_SLOW_WHEN_FULL = 3,
};

static const double ERRORS_WHEN_FULL = 0.1;

static int compare_by_time(const void *a, const void *b)
{
    int64_t first = ((const Answer *)a)->took_ns;
    int64_t second = ((const Answer *)b)->took_ns;
    return (first > second) - (first < second);
}

static Percentile percentile_of(const int64_t *sorted, size_t count, double share)
{
    if (count == 0) {
        return (Percentile){NAN, NAN, NAN};
    }
    double chance = 3 * sqrt(share * (1 - share) / (double)count);
    double ns[3];
    for (int i = 0; i < 3; i++) {
        double rank = fmin(fmax(0, (share + (i - 1) * chance) * (double)count), (double)count - 1);
        ns[i] = (double)sorted[(size_t)rank];
    }
    return (Percentile){ns[0], ns[1], ns[2]};
}

static void cells_of(const Measurement *measurement, const Answer *answer, size_t cells[3])
{
    cells[0] = (size_t)smaller(answer->came_ns / measurement->slot_ns,
                               (int64_t)measurement->slot_count - 1);
    cells[1] = measurement->slot_count + answer->stream;
    cells[2] = profile_size(measurement) - 1;
}

Cell *profile_of(const Measurement *measurement, Answer *answers, size_t count)
{
    size_t size = profile_size(measurement);
    Cell *profile = memory_allocate(size, sizeof *profile);
    size_t cells[3];
    if (count > 0) {
        qsort(answers, count, sizeof *answers, compare_by_time);
    }
    for (const Answer *answer = answers; answer < answers + count; answer++) {
        cells_of(measurement, answer, cells);
        for (size_t i = 0; i < 3; i++) {
            profile[cells[i]].requests++;
            profile[cells[i]].error_rate += answer->has_failed;
        }
    }
    /* The cells' times lie one after another, each in order. */
    int64_t *times = memory_allocate(3 * count + 1, sizeof *times);
    size_t *starts = memory_allocate(2 * size, sizeof *starts);
    size_t *counts = starts + size;
    for (size_t i = 1; i < size; i++) {
        starts[i] = starts[i - 1] + (size_t)profile[i - 1].requests;
    }
    for (const Answer *answer = answers; answer < answers + count; answer++) {
        cells_of(measurement, answer, cells);
        for (size_t i = 0; i < 3 && answer->took_ns >= 0; i++) {
            times[starts[cells[i]] + counts[cells[i]]++] = answer->took_ns;
        }
    }
    for (size_t i = 0; i < size; i++) {
        profile[i].error_rate /= measurement->has_statuses ? profile[i].requests : NAN;
        profile[i].p50 = percentile_of(times + starts[i], counts[i], 0.5);
        profile[i].p90 = percentile_of(times + starts[i], counts[i], 0.9);
        profile[i].p99 = percentile_of(times + starts[i], counts[i], 0.99);
    }
    free(times);
    free(starts);
    return profile;
}

static int64_t microseconds_at(json_t *list, size_t index)
{
    return 1000 * json_integer_value(json_array_get(list, index));
}

static Stream stream_of(const char *name, json_t *times)
{
    Stream stream = {name, microseconds_at(times, 0), .count = json_array_size(times)};
    stream.gaps = memory_allocate(stream.count + 1, sizeof(Value));
    for (size_t i = 0; i + 1 < stream.count; i++) {
        stream.gaps[i] = (Value){VALUE_PLAIN, UNIT_DURATION,
                                 microseconds_at(times, i + 1) - microseconds_at(times, i)};
    }
    return stream;
}

static void set_slots(Measurement *measurement)
{
    int64_t slots =
        smaller(MOST_SLOTS, larger(1, (int64_t)measurement->requests / REQUESTS_OF_A_SLOT));
    measurement->slot_ns =
        larger(1, (measurement->last_ns / slots + BILLION * 9 / 10) / BILLION) * BILLION;
    /* A last one that is less than half full joins the one before. */
    measurement->slot_count =
        (size_t)larger(1, (measurement->last_ns + measurement->slot_ns / 2) / measurement->slot_ns);
}

static Measurement measurement_of(json_t *json)
{
    json_t *kinds = json_object_get(json, "kinds");
    json_t *messages = json_object_get(json, "messages");
    Measurement measurement = {
        json, json_string_value(json_object_get(json, "path")),
        memory_allocate(json_object_size(kinds) + json_object_size(messages), sizeof(Stream)),
        .has_statuses = json_is_true(json_object_get(json, "has_statuses"))};
    Answer *answers = NULL;
    size_t capacity = 0;
    const char *name;
    json_t *own;
    json_object_foreach (kinds, name, own) {
        json_t *times = json_object_get(own, "at_us");
        answers = memory_reserve(answers, &capacity, measurement.requests + json_array_size(times),
                                 sizeof *answers);
        for (size_t i = 0; i < json_array_size(times); i++) {
            Answer answer = {microseconds_at(times, i),
                             microseconds_at(json_object_get(own, "took_us"), i),
                             (uint32_t)measurement.kind_count,
                             microseconds_at(json_object_get(own, "failed"), i) != 0};
            answers[measurement.requests++] = answer;
            measurement.last_ns = larger(measurement.last_ns, answer.came_ns);
            measurement.longest_ns = larger(measurement.longest_ns, answer.took_ns);
        }
        measurement.streams[measurement.kind_count++] = stream_of(name, times);
        json_object_clear(own);
    }
    measurement.stream_count = measurement.kind_count;
    json_object_foreach (messages, name, own) {
        measurement.streams[measurement.stream_count++] = stream_of(name, own);
    }
    set_slots(&measurement);
    measurement.real = profile_of(&measurement, answers, measurement.requests);
    free(answers);
    return measurement;
}

Measurement *measurements_read(const Options *options, const char *command,
                               const Scenario *scenario, size_t *count)
{
    char **arguments = memory_allocate(options->passed_count + 3, sizeof(char *));
    arguments[0] = "evlab-import";
    arguments[1] = (char *)command;
    for (size_t i = 0; i < options->passed_count; i++) {
        arguments[i + 2] = options->passed[i];
    }
    FILE *input = tmpfile();
    FILE *output = tmpfile();
    if (!input || !output || json_dumpf(scenario->json, input, JSON_COMPACT) != 0 ||
        fflush(input) != 0) {
        fatal("cannot write a temporary file");
    }
    rewind(input);
    int code = process_wait(companion_start(arguments, fileno(input), fileno(output)));
    free(arguments);
    fclose(input);
    if (code != 0) {
        exit(code); /* it has said why */
    }
    rewind(output);
    Measurement *measurements = memory_allocate(options->passed_count, sizeof *measurements);
    *count = 0;
    for (json_t *json; *count < options->passed_count &&
                       (json = json_loadf(output, JSON_DISABLE_EOF_CHECK, NULL));) {
        measurements[(*count)++] = measurement_of(json);
    }
    fclose(output);
    if (*count == 0) {
        fatal("give --measured FILE, with what really happened; see evlab %s --help", command);
    }
    return measurements;
}

void measurements_destroy(Measurement *measurements, size_t count)
{
    for (Measurement *each = measurements; each < measurements + count; each++) {
        for (size_t i = 0; i < each->stream_count; i++) {
            free(each->streams[i].gaps);
        }
        free(each->streams);
        free(each->real);
        json_decref(each->json);
    }
    free(measurements);
}

bool measurement_filled(const Measurement *measurement, const Cell *profile)
{
    double quickest_ns = INFINITY;
    double slowest_ns = 0;
    double fewest = 1;
    double most = 0;
    for (const Cell *cell = profile; cell < profile + measurement->slot_count; cell++) {
        if (cell->requests >= REQUESTS_OF_A_SLOT / 4.0) {
            quickest_ns = fmin(quickest_ns, cell->p50.high);
            slowest_ns = fmax(slowest_ns, cell->p50.low);
            fewest = fmin(fewest, cell->error_rate);
            most = fmax(most, cell->error_rate - 1.5 / sqrt(cell->requests));
        }
    }
    return slowest_ns > TIMES_AS_SLOW_WHEN_FULL * quickest_ns || most > fewest + ERRORS_WHEN_FULL;
}
