/* Summaries side by side, for people. */
#pragma once

#include <jansson.h>

/* `columns` maps each column's title to its summary. */
void comparison_print(json_t *columns);
