/* Scenarios in YAML, through libyaml. */
#pragma once

#include "scenario/scenario.h"

bool path_is_yaml(const char *path);

/* NULL with a problem if the text is bad. `lines`, if given, gets the line of each place. */
json_t *yaml_parse(const char *text, size_t length, json_t *lines, Problem *problem);

void yaml_print(json_t *json, FILE *stream);
