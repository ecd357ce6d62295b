#include "cli/command.h"
#include "scenario/yaml.h"
#include "support/fatal.h"
#include "support/memory.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name, *purpose, *text;
} TEMPLATES[] = {
#include "templates.inc"
};

static int print_template(const Options *options)
{
    const char *name = options->path_count ? options->paths[0] : TEMPLATES[0].name;
    for (size_t i = 0; i < COUNT_OF(TEMPLATES); i++) {
        if (options->list) {
            printf("%-14s %s\n", TEMPLATES[i].name, TEMPLATES[i].purpose);
        } else if (strcmp(name, TEMPLATES[i].name) == 0) {
            json_t *json = options->yaml ? json_loads(TEMPLATES[i].text, 0, NULL) : NULL;
            if (json) {
                yaml_print(json, stdout);
            } else {
                fputs(TEMPLATES[i].text, stdout);
            }
            json_decref(json);
            return 0;
        }
    }
    if (!options->list) {
        fatal("no template \"%s\"; evlab init --list names them", name);
    }
    return 0;
}

const Command INIT_COMMAND = {
    .name = "init",
    .options = "list yaml ",
    .most_paths = 1,
    .run = print_template,
    .help = "usage: evlab init [TEMPLATE]\n"
            "\n"
            "Prints a small, healthy scenario to edit.\n"
            "\n"
            "  --list  name the templates\n"
            "  --yaml  print it in YAML, for a file named .yaml\n"
            "\n"
            "example:\n"
            "  evlab init tomcat > service.json\n",
};
