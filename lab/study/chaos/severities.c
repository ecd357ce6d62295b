/* The severities of each sort of fault. */
#include "study/chaos/chaos.h"

#include "scenario/changes.h"

#include <math.h>
#include <string.h>

enum {
    FOR_EVER = 1 << 30
};

#define BIT(level) (1U << (level))

static const SeverityScale SCALES[] = {
    {"slow",
     "slow",
     SEVERITY_TIMES,
     13,
     {2000, 3000, 4000, 5000, 7000, 10000, 15000, 20000, 30000, 40000, 50000, 70000, 100000},
     BIT(2) | BIT(5) | BIT(8) | BIT(12)},
    {"fail",
     "fail",
     SEVERITY_SHARE,
     10,
     {50, 100, 150, 200, 300, 400, 500, 600, 800, 1000},
     BIT(0) | BIT(4) | BIT(9)},
    {"load",
     "load",
     SEVERITY_TIMES,
     19,
     {1200, 1400, 1600, 1800, 2000, 2200, 2400, 2600, 2800, 3000, 3500, 4000, 5000, 6000, 8000,
      10000, 12000, 15000, 20000},
     BIT(1) | BIT(4) | BIT(9) | BIT(12) | BIT(15) | BIT(18),
     10},
    {"burst",
     "count",
     SEVERITY_SECONDS_OF_LOAD,
     6,
     {1000, 2000, 5000, 10000, 20000, 30000},
     BIT(2) | BIT(5)},
    {"delay",
     "delay",
     SEVERITY_DURATION,
     6,
     {100, 300, 1000, 3000, 10000, FOR_EVER},
     BIT(1) | BIT(3) | BIT(5)},
    {"stall", "delay", SEVERITY_DURATION, 4, {3000, 10000, 30000, 120000}, BIT(1) | BIT(3)},
    {"", NULL, SEVERITY_NONE, 1, .marks = BIT(0)},
};

const SeverityScale *severity_scale_of(const char *name)
{
    const SeverityScale *scale = SCALES;
    while (strncmp(name, scale->name, strlen(scale->name)) != 0) {
        scale++;
    }
    return scale;
}

static int64_t burst_size(const Plan *plan, const Fault *fault, size_t level)
{
    double requests = 0;
    for (size_t i = 0; i < plan->scenario->kind_count; i++) {
        const Kind *kind = plan->scenario->kinds[i];
        if (strcmp(kind->name, json_string_value(json_object_get(fault->inject, "burst"))) == 0 &&
            plan->twins->timelines) {
            requests = plan_usual(plan, kind).requests * fault->scale->levels[level] * 1e6 /
                       (double)plan->for_ns;
        }
    }
    json_t *rounded = amount_json(UNIT_COUNT, fmax(requests, (double)level + 1));
    int64_t size = json_integer_value(rounded);
    json_decref(rounded);
    return size;
}

static json_t *severity_json(const Plan *plan, const Fault *fault, size_t level)
{
    int thousandths = fault->scale->levels[level];
    switch (fault->scale->severity) {
    case SEVERITY_DURATION:
        return thousandths == FOR_EVER ? json_string("forever")
                                       : duration_json(thousandths * (BILLION / 1000));
    case SEVERITY_SECONDS_OF_LOAD:
        return json_integer(burst_size(plan, fault, level));
    default:
        return number_json((Wide)thousandths * (BILLION / 1000));
    }
}

json_t *fault_inject(const Plan *plan, const Fault *fault, size_t level)
{
    json_t *inject = json_pack("{s:o}", "start", duration_json(plan->start_ns));
    json_object_update(inject, fault->inject);
    for (size_t i = 0; i < json_array_size(plan->dropped); i++) {
        /* A service deploys as its scenario says that it does. */
        json_t *written = json_array_get(plan->dropped, i);
        if (json_equal(json_object_get(written, "deploy"), json_object_get(inject, "deploy"))) {
            json_object_update_missing(inject, written);
        }
    }
    if (json_object_get(fault->inject, "until")) {
        json_object_set_new(inject, "until", duration_json(plan->start_ns + plan->for_ns));
    }
    if (fault->scale->key) {
        json_object_set_new(inject, fault->scale->key, severity_json(plan, fault, level));
    }
    return inject;
}

Label fault_severity_text(const Plan *plan, const Fault *fault, size_t level)
{
    Label label = {""};
    int thousandths = fault->scale->levels[level];
    switch (fault->scale->severity) {
    case SEVERITY_TIMES:
        snprintf(label.text, sizeof label.text, "%gx", thousandths / 1000.0);
        return label;
    case SEVERITY_SHARE:
        snprintf(label.text, sizeof label.text, "%g%%", thousandths / 10.0);
        return label;
    case SEVERITY_DURATION:
        return thousandths == FOR_EVER ? (Label){"a hang"}
                                       : text_duration(thousandths * (BILLION / 1000));
    case SEVERITY_SECONDS_OF_LOAD:
        return text_count(burst_size(plan, fault, level));
    default:
        return label;
    }
}
