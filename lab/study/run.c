#include "study/run.h"

#include "support/fatal.h"
#include "support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void run_finish(Run *run)
{
    claim_finish(&run->claim);
    json_decref(run->summary);
    json_decref(run->findings);
    json_decref(run->longer.reason);
    free(run->longer.served);
    free(run->late_recoveries);
    free(run->folder);
    if (run->sketch) {
        fclose(run->sketch);
    }
}

bool run_holds(const Run *run)
{
    return run_exit_code(run) == 0;
}

bool run_may_be_sound(const Run *run)
{
    return run_holds(run) && !run->is_overloaded && !run_is_stuck(run) && !run_is_stalled(run) &&
           !run->longer.reason;
}

bool run_is_sound(const Run *run)
{
    return run_may_be_sound(run) && !run_is_in_doubt(run);
}

bool run_is_inconclusive(const Run *run)
{
    if (run->status == STATUS_WATCHDOG) {
        return true;
    }
    return !run->is_overloaded &&
           (run_exit_code(run) == EXIT_UNKNOWN || run->longer.pace == PACE_UNKNOWN);
}

bool run_is_any(const Run *run)
{
    return run != NULL;
}

bool run_is_kept(const Run *run)
{
    return run->folder != NULL;
}

bool run_warns_of_metastable(const Run *run)
{
    return run_has_finding(run, "metastable");
}

bool run_was_followed(const Run *run)
{
    return run->was_followed;
}

bool run_is_stuck(const Run *run)
{
    return run->status == STATUS_STUCK || run_has_finding(run, "deadlock") ||
           run_has_finding(run, "stranded");
}

bool run_has_outage(const Run *run)
{
    return run->has_outage;
}

bool run_is_stalled(const Run *run)
{
    return run_has_finding(run, "stalled");
}

bool run_is_verified(const Run *run)
{
    return run->verdict != VERDICT_UNVERIFIED;
}

bool run_is_in_doubt(const Run *run)
{
    return run->hinted_fault && !run_is_verified(run);
}

bool run_shows_fault(const Run *run)
{
    char *faults = run_faults(run);
    bool shows = *faults != '\0';
    free(faults);
    return shows;
}

static const char *text_of(const Run *run, size_t finding, const char *key)
{
    return json_string_value(json_object_get(json_array_get(run->findings, finding), key));
}

bool run_has_finding(const Run *run, const char *name)
{
    for (size_t i = 0; i < json_array_size(run->findings); i++) {
        if (strcmp(text_of(run, i, "name"), name) == 0) {
            return true;
        }
    }
    return false;
}

char *run_faults(const Run *run)
{
    char *faults = memory_format("%s", "");
    for (size_t i = 0; i < json_array_size(run->findings); i++) {
        const char *name = text_of(run, i, "name");
        if (strcmp(text_of(run, i, "severity"), "fault") == 0 && !strstr(faults, name)) {
            text_append(&faults, "%s%s", *faults ? " " : "", name);
        }
    }
    return faults;
}

Label run_reach_text(const Run *run)
{
    Label label = {""};
    if (run->verified_until_ns) {
        snprintf(label.text, sizeof label.text, " for its first %.9s of %.9s",
                 text_duration(run->verified_until_ns).text, text_duration(run->duration_ns).text);
    }
    return label;
}

json_t *run_reach_json(const Run *run)
{
    return run->verified_until_ns ? json_integer(run->verified_until_ns) : json_null();
}

int run_exit_code(const Run *run)
{
    if (run->verdict == VERDICT_INVALID) {
        return EXIT_DIFFERS;
    }
    if (run->verdict == VERDICT_UNKNOWN || run->status == STATUS_WATCHDOG) {
        return EXIT_UNKNOWN;
    }
    if (run->claim.miss) {
        return EXIT_UNHEALTHY;
    }
    return run->claim.undecided ? EXIT_UNKNOWN : 0;
}

const char *run_overload_text(const Run *run)
{
    return run->grows_only_after_faults ? "its backlog was still growing after its faults had ended"
                                        : "it is overloaded, as its backlog keeps growing";
}

const char *run_reason(const Run *run)
{
    if (run->verdict == VERDICT_UNKNOWN ||
        (run->status == STATUS_WATCHDOG && run->verdict != VERDICT_INVALID)) {
        return "a limit stopped the run";
    }
    if (run->claim.miss) {
        return json_string_value(json_object_get(run->claim.miss, "text"));
    }
    static _Thread_local char text[1024];
    const char *doubt = json_string_value(json_object_get(run->claim.undecided, "text"));
    if (run->is_overloaded) {
        snprintf(text, sizeof text, "%s%s%s", run_overload_text(run), doubt ? ", and " : "",
                 doubt ? doubt : "");
    } else if (doubt) {
        return doubt;
    } else if (run->longer.reason) {
        return json_string_value(run->longer.reason);
    } else if (run_is_in_doubt(run)) {
        snprintf(text, sizeof text, "its figures hint at a fault: %s", run->hinted_fault);
    } else {
        return "tasks are stuck or stalled";
    }
    return text;
}

Run *runs_worst(Run *runs, size_t count)
{
    Run *worst = runs;
    for (Run *run = runs; run < runs + count; run++) {
        if (run->good_share < worst->good_share ||
            (run->good_share == worst->good_share && run->p99_ns > worst->p99_ns)) {
            worst = run;
        }
    }
    return worst;
}

static Run *find(Run *runs, size_t count, RunTest *test, bool wanted)
{
    for (Run *run = runs; run < runs + count; run++) {
        if (test(run) == wanted) {
            return run;
        }
    }
    return NULL;
}

Run *runs_find(Run *runs, size_t count, RunTest *is_such)
{
    return find(runs, count, is_such, true);
}

Run *runs_find_not(Run *runs, size_t count, RunTest *is_such)
{
    return find(runs, count, is_such, false);
}

size_t runs_count(const Run *runs, size_t count, RunTest *is_such)
{
    size_t such = 0;
    for (size_t i = 0; i < count; i++) {
        such += is_such(&runs[i]);
    }
    return such;
}

static void add_causes(json_t *lines, json_t *because, json_t *told)
{
    json_t *causes = json_array();
    for (size_t i = 0; i < json_array_size(because); i++) {
        json_t *message = json_object_get(json_array_get(because, i), "message");
        json_array_append_new(causes, json_sprintf("    because %s", json_string_value(message)));
    }
    bool is_new = true;
    for (size_t i = 0; i < json_array_size(told); i++) {
        is_new = is_new && !json_equal(json_array_get(told, i), causes);
    }
    if (is_new || json_array_size(causes) == 0) {
        json_array_extend(lines, causes);
    } else {
        json_array_append_new(lines, json_string("    for the same reasons"));
    }
    json_array_append_new(told, causes);
}

json_t *run_finding_lines(const Run *run)
{
    json_t *lines = json_array();
    json_t *told = json_array();
    for (size_t i = 0; i < json_array_size(run->findings); i++) {
        json_t *finding = json_array_get(run->findings, i);
        if (!json_is_true(json_object_get(finding, "folded"))) {
            json_array_append_new(lines, json_sprintf("  %s: %s", text_of(run, i, "severity"),
                                                      text_of(run, i, "message")));
            add_causes(lines, json_object_get(finding, "because"), told);
        }
    }
    json_decref(told);
    return lines;
}

void run_set_miss(Run *run, const char *path, json_t *text)
{
    json_decref(run->claim.miss);
    run->claim.miss = json_pack("{s:s, s:o}", "path", path, "text", text);
}
