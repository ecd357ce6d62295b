/* A scenario file with the cases that the command line asks for. */
#pragma once

#include "scenario/scenario.h"
#include "study/options.h"

typedef struct {
    const char *path;
    json_t *document;
    json_t *settings; /* those of --set that apply */
    json_t *case_names;
    Scenario **cases;
    size_t case_count;
} ScenarioFile;

/* Reads a resolved scenario and checks its expectations. NULL with a problem if it is bad. */
Scenario *scenario_load(json_t *resolved, Problem *problem);

/* Likewise, for one case of a document. */
Scenario *scenario_load_case(json_t *document, const char *case_name, json_t *overrides,
                             Problem *problem);

/* Returns the command's document with its --set as the values of the params, in every case. With
 * `as_written`, that gets the document without. Ends the process if either is bad. */
json_t *scenario_file_with_settings(const Options *options, json_t **as_written);

/* Returns false, after saying why, if the file is bad. Call scenario_file_finish either way. */
bool scenario_file_init(ScenarioFile *input, const char *path, const Options *options);
void scenario_file_finish(ScenarioFile *input);

const char *scenario_file_case_name(const ScenarioFile *input, size_t index);

/* Prints the warnings about its settings on stderr, and returns how many there are. */
size_t scenario_file_warn(const ScenarioFile *input, bool real_clock);

/* Returns the folder for a file's captures, for the caller to free. `out` may be NULL. */
char *scenario_file_folder(const char *out, const char *path, const char *suffix);

/* Waits until no other evlab uses the folders with that suffix, for any of the command's files.
 * They are then this one's until it ends. */
void scenario_file_take_folders(const Options *options, const char *suffix);
