#include "study/checker.h"

#include "evidence/summary.h"
#include "study/companion.h"
#include "support/fatal.h"
#include "support/hash.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void checker_start(Checker *checker, const RunIdentity *identity)
{
    int ends[2];
    checker->answer = tmpfile();
    FILE *log = checker->answer && pipe2(ends, O_CLOEXEC) == 0 ? fdopen(ends[1], "w") : NULL;
    if (!log) {
        fatal("cannot connect to the oracle: %s", strerror(errno));
    }
    checker->process =
        companion_start((char *const[]){"evlab-oracle", "verify", "--json", "-", NULL}, ends[0],
                        fileno(checker->answer));
    close(ends[0]);
    char *header = identity_header(identity);
    event_writer_init(&checker->writer, log, NULL, header);
    free(header);
}

static bool has_text(json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

uint64_t checker_digest(json_t *summary)
{
    char *text =
        json_dumps(summary, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY | SUMMARY_PRECISION);
    uint64_t digest = text ? hash_text(text) : 0;
    free(text);
    return digest;
}

/* "a, b" or "none", for the caller to free. */
static char *names_of(json_t *names)
{
    char *text = memory_format("%s", json_array_size(names) ? "" : "none");
    for (size_t i = 0; i < json_array_size(names); i++) {
        text_append(&text, "%s%s", i ? ", " : "", json_string_value(json_array_get(names, i)));
    }
    return text;
}

/* Only the oracle can miss `findings` and `warnings`. It must agree on all the rest. */
static void take_misses(Run *run, json_t *expectations)
{
    bool figures_hold = true;
    bool is_undecided = false;
    json_t *miss = NULL;
    for (size_t i = 0; i < json_array_size(expectations); i++) {
        json_t *one = json_array_get(expectations, i);
        if (json_is_string(json_object_get(one, "undecided"))) {
            is_undecided = true;
        } else if (json_is_false(json_object_get(one, "held"))) {
            bool is_list = has_text(one, "path", "findings") || has_text(one, "path", "warnings");
            figures_hold &= is_list;
            if (is_list && !miss) {
                miss = one;
            }
        }
    }
    INVARIANT(figures_hold != run->log_misses && is_undecided == run->log_is_undecided);
    if (miss && run->figures_hold) {
        char *actual = names_of(json_object_get(miss, "actual"));
        char *expected = names_of(json_object_get(miss, "expected"));
        bool is_of_faults = has_text(miss, "path", "findings");
        run_set_miss(run, is_of_faults ? "findings" : "warnings",
                     json_sprintf("the %s are %s, expected %s",
                                  is_of_faults ? "faults" : "warnings", actual, expected));
        free(actual);
        free(expected);
    }
}

static void take_answer(Run *run, json_t *answer)
{
    json_decref(run->findings);
    run->findings = json_array();
    json_t *findings = json_object_get(answer, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *one = json_array_get(findings, i);
        json_array_append_new(run->findings, json_pack("{s:O, s:O, s:O, s:O*, s:O*, s:O*}", "name",
                                                       json_object_get(one, "name"), "severity",
                                                       json_object_get(one, "severity"), "message",
                                                       json_object_get(one, "message"), "because",
                                                       json_object_get(one, "because"), "folded",
                                                       json_object_get(one, "folded"), "kind",
                                                       json_object_get(one, "kind")));
    }
    if (has_text(answer, "verdict", "unknown")) {
        run->verdict = VERDICT_UNKNOWN;
    } else if (has_text(answer, "verdict", "valid") &&
               checker_digest(json_object_get(answer, "summary")) == run->digest) {
        run->verdict = VERDICT_VALID;
        take_misses(run, json_object_get(answer, "expectations"));
    } else {
        const char *why = json_string_value(summary_find(answer, "violations.0.message"));
        run->verdict = VERDICT_INVALID;
        run_set_miss(run, "evidence",
                     json_sprintf("the evidence is invalid: %s",
                                  why ? why : "the oracle's summary is not the lab's"));
    }
}

static json_t *read_answer(FILE *answers, int code)
{
    json_t *answer = json_loadf(answers, JSON_DISABLE_EOF_CHECK, NULL);
    if (!answer || code == EXIT_USAGE || code == EXIT_BUG) {
        fatal("the oracle gave no answer, and exited with %d", code);
    }
    return answer;
}

void checker_finish(Checker *checker, Run *run)
{
    int code = process_wait(checker->process);
    rewind(checker->answer);
    json_t *answer = read_answer(checker->answer, code);
    fclose(checker->answer);
    take_answer(run, answer);
    json_decref(answer);
}

void checker_start_on_capture(Checker *checker, Run *run, size_t runs_of_a_page)
{
    checker->answer = tmpfile();
    if (!checker->answer) {
        fatal("cannot connect to the oracle: %s", strerror(errno));
    }
    if (run->sketch) {
        fclose(run->sketch);
    }
    run->sketch = runs_of_a_page ? tmpfile() : NULL;
    char sketch[64];
    snprintf(sketch, sizeof sketch, "--sketch=%d,%zu", run->sketch ? fileno(run->sketch) : 0,
             runs_of_a_page);
    checker->process =
        companion_start((char *const[]){"evlab-oracle", "verify", run->sketch ? sketch : "--json",
                                        "--json", "--", run->folder, NULL},
                        STDIN_FILENO, fileno(checker->answer));
}
