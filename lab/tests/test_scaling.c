/* The autoscaler and the rolling update against the recorded decisions of Kubernetes. */
#include "tests/suites.h"

#include "policies/fleet/scaling.h"

#include <math.h>
#include <stdlib.h>

static double number(json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static int64_t whole(json_t *object, const char *key)
{
    return llround(number(object, key));
}

static int64_t nanoseconds(json_t *object, const char *key)
{
    return llround(number(object, key) * 1e9);
}

/* Returns the sum of what `replay` returns. */
static size_t replay_table(const char *path, size_t (*replay)(json_t *))
{
    FILE *table = fopen(path, "r");
    ck_assert_ptr_nonnull(table);
    size_t count = 0;
    for (json_t *line; (line = json_loadf(table, JSON_DISABLE_EOF_CHECK, NULL));) {
        count += replay(line);
        json_decref(line);
    }
    fclose(table);
    return count;
}

/* Rule 2 of the recordings' README. */
static Sample sample_of(json_t *decision, json_t *autoscaler)
{
    Sample sample = {0};
    size_t index;
    json_t *pod;
    json_array_foreach (json_object_get(decision, "pods"), index, pod) {
        const char *state;
        json_t *cpu, *sampled_until, *started_at, *changed_at;
        ck_assert(
            !json_unpack(pod, "[soooo]", &state, &cpu, &sampled_until, &started_at, &changed_at));
        bool was_ready =
            *state == 'R' && json_number_value(changed_at) <=
                                 json_number_value(sampled_until) - number(autoscaler, "window");
        bool is_old =
            number(decision, "t") - json_number_value(started_at) >= number(autoscaler, "cpuInit");
        if (*state == 'T') {
            continue;
        }
        if (*state != 'P' && json_is_null(cpu)) {
            sample.missing++;
        } else if (*state != 'P' && (was_ready || is_old)) {
            sample.good++;
            sample.percent += 100 * (Wide)json_integer_value(cpu);
        } else {
            sample.unready++;
        }
    }
    sample.percent /= (Wide)whole(autoscaler, "request");
    return sample;
}

static size_t replay_autoscaler(json_t *autoscaler)
{
    ScalingRule rule = {whole(autoscaler, "min"), whole(autoscaler, "max"),
                        nanoseconds(autoscaler, "downWindow"), number(autoscaler, "target")};
    Arena arena = {0};
    int64_t *remembered = scaling_remember_start(&arena, &rule, whole(autoscaler, "start"),
                                                 nanoseconds(autoscaler, "first"));
    size_t index;
    json_t *decision;
    json_array_foreach (json_object_get(autoscaler, "decisions"), index, decision) {
        ck_assert_int_eq(scaling_decide(&rule, remembered, sample_of(decision, autoscaler),
                                        whole(decision, "cur"), nanoseconds(decision, "t")),
                         whole(decision, "to"));
    }
    arena_finish(&arena);
    return index;
}

static Allowance allowance_of(json_t *written)
{
    return json_is_string(written) ? (Allowance){strtol(json_string_value(written), NULL, 10), true}
                                   : (Allowance){json_integer_value(written), false};
}

enum {
    LONGEST_UPDATE_S = 1000
};

/* Each pod takes the whole `startup` to start, and the whole `drain` to end. */
static size_t replay_update(json_t *update)
{
    Rollout rollout = {whole(update, "replicas"), whole(update, "replicas"),
                       .surge = allowance_of(json_object_get(update, "maxSurge")),
                       .unavailable = allowance_of(json_object_get(update, "maxUnavailable"))};
    int64_t turn_ready[2 * LONGEST_UPDATE_S] = {0}, go[2 * LONGEST_UPDATE_S] = {0}, draining = 0;
    json_t *rows = json_array();
    for (int64_t now = 0; now < LONGEST_UPDATE_S; now++) {
        if (now && !turn_ready[now] && !go[now]) {
            continue;
        }
        rollout.new_serving += turn_ready[now];
        draining -= go[now];
        for (RolloutStep step; (step = rollout_next(rollout)) != ROLLOUT_REST;) {
            if (step == ROLLOUT_ADD) {
                rollout.new ++;
                turn_ready[now + whole(update, "startup")]++;
            } else {
                ck_assert_int_eq(step, ROLLOUT_REMOVE_OLD);
                rollout.old--;
                draining += whole(update, "drain") > 0;
                go[now + whole(update, "drain")]++;
            }
        }
        json_array_append_new(rows, json_pack("[IIIII]", now, rollout.old,
                                              rollout.new - rollout.new_serving,
                                              rollout.new_serving, draining));
    }
    ck_assert_msg(json_equal(rows, json_object_get(update, "settled")), "%s",
                  json_string_value(json_object_get(update, "id")));
    json_decref(rows);
    return 1;
}

START_TEST(every_recorded_decision_of_the_autoscaler_is_met)
{
    ck_assert_uint_eq(replay_table(KUBERNETES_TABLES "/hpa.jsonl", replay_autoscaler), 1104);
}
END_TEST

START_TEST(every_recorded_rolling_update_is_met)
{
    ck_assert_uint_eq(replay_table(KUBERNETES_TABLES "/rollout.jsonl", replay_update), 22);
}
END_TEST

void add_scaling_tests(TCase *tests)
{
    tcase_add_test(tests, every_recorded_decision_of_the_autoscaler_is_met);
    tcase_add_test(tests, every_recorded_rolling_update_is_met);
}
