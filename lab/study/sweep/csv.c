#include "study/sweep/sweep.h"

#include "evidence/summary.h"
#include "study/sheets.h"
#include "support/fatal.h"
#include "support/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool has_durations(const Axis *axis)
{
    for (size_t i = 0; i < json_array_size(axis->values); i++) {
        if (sheet_nanoseconds(json_array_get(axis->values, i)) != ENDLESS) {
            return true;
        }
    }
    return false;
}

char *csv_format_row(const Sweep *sweep, const Run *run, json_t *summary)
{
    static const char *const VERDICTS[] = {"", "valid", "invalid", "unknown"};
    TextBuffer buffer;
    FILE *row = text_buffer_open(&buffer);
    for (size_t i = 0; i < sweep->axis_count; i++) {
        char *value = axis_text(&sweep->axes[i],
                                (sweep->first_run + (size_t)(run - sweep->runs)) / sweep->seeds);
        sheet_put_text(row, value);
        fputc(',', row);
        free(value);
    }
    fprintf(row, "%" PRId64 ",%s", run->identity.seed, STATUS_NAMES[run->status]);
    if (sweep->options->verify) {
        char *faults = run_faults(run);
        fprintf(row, ",%s,%s,%s", VERDICTS[run->verdict], faults,
                run_holds(run) ? "held" : "failed");
        free(faults);
    }
    const char *path;
    json_t *unused;
    json_object_foreach (sweep->columns, path, unused) {
        json_t *figure = summary_find(summary, path);
        if (json_is_integer(figure)) {
            fprintf(row, ",%lld", json_integer_value(figure));
        } else if (json_is_real(figure)) {
            fprintf(row, ",%.9f", json_real_value(figure));
        } else {
            fprintf(row, ",%s", json_is_string(figure) ? json_string_value(figure) : "");
        }
    }
    json_object_foreach (sweep->kinds, path, unused) {
        json_t *requests = json_object_get(json_object_get(summary, "requests"), path);
        bool recovered = !json_is_null(json_object_get(requests, "recovery_ns"));
        fprintf(row, ",%s", !requests ? "" : recovered ? "true" : "false");
    }
    for (const Axis *axis = sweep->axes; axis < sweep->axes + sweep->axis_count; axis++) {
        if (has_durations(axis)) {
            size_t point = (sweep->first_run + (size_t)(run - sweep->runs)) / sweep->seeds;
            int64_t ns =
                sheet_nanoseconds(json_array_get(axis->values, axis_position(axis, point)));
            fputc(',', row);
            if (ns != ENDLESS) {
                fprintf(row, "%" PRId64, ns);
            }
        }
    }
    bool passes = run_is_sound(run);
    json_t *passed = sheet_passed(run, passes);
    fprintf(row, ",%s,", json_is_null(passed) ? "" : passes ? "true" : "false");
    sheet_put_text(row, sheet_reason(run, passes));
    return text_buffer_close(&buffer);
}

static bool is_own_column(const Sweep *sweep, const char *name)
{
    static const char *const NAMES[] = {"seed", "status", "verdict", "faults", "expectations"};
    for (size_t i = 0; i < (sweep->options->verify ? COUNT_OF(NAMES) : 2); i++) {
        if (strcmp(name, NAMES[i]) == 0) {
            return true;
        }
    }
    return json_object_get(sweep->columns, name) != NULL;
}

static void write_head(const Sweep *sweep, FILE *file)
{
    for (size_t i = 0; i < sweep->axis_count; i++) {
        const char *name = sweep->axes[i].name;
        fprintf(file, "%s%s,", is_own_column(sweep, name) ? "params." : "", name);
    }
    fputs(sweep->options->verify ? "seed,status,verdict,faults,expectations" : "seed,status", file);
    const char *path;
    json_t *unused;
    json_object_foreach (sweep->columns, path, unused) {
        fprintf(file, ",%s", path);
    }
    json_object_foreach (sweep->kinds, path, unused) {
        fprintf(file, ",requests.%s.recovered", path);
    }
    for (const Axis *axis = sweep->axes; axis < sweep->axes + sweep->axis_count; axis++) {
        if (has_durations(axis)) {
            fprintf(file, ",%s_ns", axis->name);
        }
    }
    fputs(",result.passed,result.reason\n", file);
}

void csv_write(const Sweep *sweep)
{
    FILE *file = output_open(sweep->options->csv);
    write_head(sweep, file);
    for (size_t i = 0; i < sweep->run_count; i++) {
        fprintf(file, "%s\n", sweep->results[i].csv_row);
    }
    output_close(file, sweep->options->csv);
}
