#include "tests/suites.h"

#include "study/scenario_file.h"

#include <stdlib.h>
#include <string.h>

Scenario *scenario_from(const char *text, const char *case_name, Problem *problem)
{
    char *json = memory_format("{'format': 1, %s}", text);
    for (char *quote = json; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    json_t *document = document_parse(json, strlen(json), problem);
    Scenario *scenario = document ? scenario_load_case(document, case_name, NULL, problem) : NULL;
    json_decref(document);
    free(json);
    return scenario;
}

int main(void)
{
    memory_adopt_jansson();
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 120);
    add_reader_tests(tests);
    add_random_tests(tests);
    add_limit_tests(tests);
    add_scaling_tests(tests);
    add_clock_tests(tests);
    add_core_tests(tests);
    add_evidence_tests(tests);
    Suite *suite = suite_create("lab");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
