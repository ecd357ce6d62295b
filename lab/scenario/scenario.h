/* From a file to a Scenario: open the document, resolve one case, read it. */
#pragma once

#include "scenario/policy.h"

/* Why input was refused: its place, the cause and the way out. */
typedef struct {
    char message[1024];
} Problem;

enum {
    MOST_SCENARIO_BYTES = 1 << 20,
    MOST_JSON_VALUES = 200000,
    MOST_TEXT_BYTES = 4 << 20,
    MOST_DEPTH = 100,
};

/* Parses a scenario's text and checks its `params` and `cases`. NULL with a problem otherwise. */
json_t *document_parse(const char *text, size_t length, Problem *problem);

/* Likewise for a file, applied to the one that it `extends`. */
json_t *document_load(const char *path, Problem *problem);

/* Parses one file alone, and checks nothing. */
json_t *document_read(const char *path, Problem *problem);

/* Takes over parsed JSON, which may be NULL, and returns it if its `params` and `cases` are good.
 */
json_t *document_check(json_t *document, Problem *problem);

/* Returns a new list of the files that this one extends, directly or not. */
json_t *document_bases(const char *path);

/* Of a file and its bases, the one that holds the key with which a message begins. The text lasts
 * until the next call. */
const char *document_holder(const char *path, const char *message);

/* Returns "FILE: MESSAGE (line N)", with that file, for the caller to free. */
char *document_complaint(const char *path, const char *message);

/* Returns a new array of the case names in file order: "default" alone where there are none. */
json_t *document_case_names(json_t *document);

/* Returns the scenario of one case, with `overrides` (may be NULL) and the parameters applied.
 * Unless a case has that name, "default" is the file with no case. */
json_t *document_resolve(json_t *document, const char *case_name, json_t *overrides,
                         Problem *problem);

/* Returns the short, plain values in this case of the params that any case sets; or NULL. */
json_t *document_case_params(json_t *document, const char *case_name, json_t *overrides);

/* Reads a resolved scenario and keeps a reference to it. NULL with a problem if it is bad. */
Scenario *scenario_create(json_t *resolved, Language language, Problem *problem);
void scenario_destroy(Scenario *scenario);

/* Checks `expect` and `expect_real` against an outline of the scenario's summary, and writes out
 * each path that has a star. */
bool scenario_check_expectations(const Scenario *scenario, json_t *outline, Problem *problem);

/* Returns what a dotted path names in such an outline, or NULL with a problem. */
json_t *outline_find(json_t *outline, const char *path, Problem *problem);

/* Returns a new list of the paths that one with stars stands for. */
json_t *outline_matches(json_t *outline, const char *pattern);

/* Whether runs differ in the length of the list under this key. An outline shows one entry. */
bool figure_list_varies(const char *key);

/* Whether the one number at this path of a summary is in nanoseconds, or a share. */
bool figure_is_duration(const char *path);
bool figure_is_share(const char *path);

/* Returns a new object whose keys are warnings about settings that are legal but known to do harm.
 */
json_t *scenario_advise(const Scenario *scenario);

/* Returns a new object of the params that nothing refers to, or NULL if it has no params. */
json_t *document_unused_params(json_t *document);

/* Adds to an object of warnings those about the file as a whole. */
void document_advise(json_t *document, json_t *warnings);

/* What it does, as a phrase, for the caller to free. */
char *injection_text(const Injection *injection);

/* Parses "60ms" or "forever". Returns NULL, or what is wrong with the text. */
const char *duration_parse(const char *text, int64_t *ns);

/* A duration as a scenario writes it, and a number. */
json_t *duration_json(int64_t ns);
json_t *number_json(Wide billionths);
