#include "study/options.h"

#include "scenario/scenario.h"
#include "support/fatal.h"
#include "support/memory.h"
#include "support/output.h"

#include <inttypes.h>
#include <stdlib.h>

int worse_exit(int a, int b)
{
    static const int WORST_FIRST[] = {EXIT_BUG, EXIT_USAGE, EXIT_DIFFERS, EXIT_UNKNOWN,
                                      EXIT_UNHEALTHY};
    for (size_t i = 0; i < COUNT_OF(WORST_FIRST); i++) {
        if (a == WORST_FIRST[i] || b == WORST_FIRST[i]) {
            return WORST_FIRST[i];
        }
    }
    return a || b ? EXIT_BUG : 0;
}

json_t *option_string(const char *text)
{
    json_t *string = json_string(text);
    if (!string) {
        fatal("an argument is not valid UTF-8");
    }
    return string;
}

json_t *option_value(const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    return value ? value : option_string(text);
}

char *option_text(json_t *value)
{
    return json_is_string(value)
               ? memory_format("%s", json_string_value(value))
               : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
}

void option_check_paths(const Options *options)
{
    json_decref(option_string(options->out ? options->out : ""));
    json_decref(option_string(options->against ? options->against : ""));
    for (size_t i = 0; i < options->path_count; i++) {
        json_decref(option_string(options->paths[i]));
    }
}

FILE *option_check_outputs(const Options *options, const Output *scenarios, size_t count)
{
    Output outputs[] = {{0},
                        {0},
                        {options->json ? "-" : NULL},
                        {options->csv, SORT_CSV},
                        {options->series, SORT_CSV},
                        {options->html, SORT_HTML},
                        {options->junit, SORT_XML},
                        {options->markdown, SORT_MARKDOWN}};
    INVARIANT(count <= 2);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = scenarios[i];
    }
    json_t *files = json_array();
    for (size_t i = 0; i < options->path_count + (options->against != NULL); i++) {
        const char *path = i < options->path_count ? options->paths[i] : options->against;
        json_t *bases = document_bases(path);
        json_array_append_new(files, json_string_nocheck(path));
        json_array_extend(files, bases);
        json_decref(bases);
    }
    char **inputs = memory_allocate(json_array_size(files), sizeof *inputs);
    for (size_t i = 0; i < json_array_size(files); i++) {
        inputs[i] = (char *)json_string_value(json_array_get(files, i));
    }
    bool uses_stdout = output_check(outputs, COUNT_OF(outputs), inputs, json_array_size(files));
    free(inputs);
    json_decref(files);
    return uses_stdout ? stderr : stdout;
}
