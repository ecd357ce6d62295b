#pragma once

#include "scenario/scenario.h"

#include <check.h>

void add_clock_tests(TCase *tests);
void add_core_tests(TCase *tests);
void add_evidence_tests(TCase *tests);
void add_limit_tests(TCase *tests);
void add_random_tests(TCase *tests);
void add_reader_tests(TCase *tests);
void add_scaling_tests(TCase *tests);

/* Reads a scenario that is written with ' for " and without its format. NULL if it is bad. */
Scenario *scenario_from(const char *text, const char *case_name, Problem *problem);
