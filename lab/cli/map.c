#include "study/map/map.h"

#include "cli/command.h"
#include "study/page.h"
#include "study/scenario_file.h"
#include "support/fatal.h"
#include "support/terminal.h"

#include <math.h>

enum {
    MOST_SEEDS_OF_A_MAP = 1000
};

static json_t *note_lines(const Map *map)
{
    return json_pack(
        "[os]",
        json_sprintf(
            "Busy is the mean of %s seed%s, with no passing fault. \"Full at\" takes use to grow with the load.",
            text_count(map->options->seeds).text, text_plural((size_t)map->options->seeds)),
        "These are the lab's own figures, which the oracle did not verify.");
}

static void write_pictures(const Map *map, json_t *document)
{
    const Options *options = map->options;
    if (options->dot) {
        page_write_dot(map_picture(map), options->dot);
    }
    if (options->html) {
        json_t *study = page_of((Page){options, options->paths[0], document, map_answer_lines(map),
                                       note_lines(map), map_table(map, true), 1, true, json_array(),
                                       map->run_count});
        json_object_set_new(study, "map", map_picture(map));
        page_write(json_pack("[o]", study), options->html);
    }
}

static int run_map(const Options *options)
{
    if (options->seeds > MOST_SEEDS_OF_A_MAP) {
        fatal("--seeds: more than the limit of 1,000");
    }
    option_check_paths(options);
    FILE *text = option_check_outputs(options, (Output[]){{options->dot, SORT_DOT}}, 1);
    page_check(options->html);
    json_t *document = scenario_file_with_settings(options, NULL);
    Problem problem;
    Scenario *scenario = scenario_load_case(
        document, options->case_name ? options->case_name : "default", NULL, &problem);
    if (!scenario) {
        fatal("%s", document_complaint(options->paths[0], problem.message));
    }
    Map map;
    map_measure(&map, options, scenario);
    terminal_put_lines(text, "", map_answer_lines(&map));
    terminal_put_table(text, map_table(&map, options->all), 5);
    fputc('\n', text);
    terminal_put_lines(text, "", note_lines(&map));
    json_t *rows = map_rows(&map);
    for (size_t i = 0; options->json && i < json_array_size(rows); i++) {
        json_dumpf(json_array_get(rows, i), stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
        putchar('\n');
    }
    json_decref(rows);
    write_pictures(&map, document);
    int code = map.is_stopped || (map.part_count && !(map.parts->busy > 0) && !map.parts->is_uneven)
                   ? EXIT_UNKNOWN
                   : 0;
    map_finish(&map);
    scenario_destroy(scenario);
    json_decref(document);
    return code;
}

const Command MAP_COMMAND = {
    .name = "map",
    .options = "dot html all case set seed seeds jobs json out no-verify ",
    .least_paths = 1,
    .most_paths = 1,
    .seeds = 3,
    .run = run_map,
    .help =
        "usage: evlab map SCENARIO [OPTION]...\n"
        "\n"
        "Says how busy each limited part is, at what load it is full, and which requests use it.\n"
        "It confirms the first to fill by running that load, and draws what calls what.\n"
        "\n"
        "  --html FILE       write a page with the picture, which Graphviz lays out\n"
        "  --dot FILE        write the picture in Graphviz's language\n"
        "  --all             list every part, and not only the first to fill\n"
        "  --case NAME       this case of the scenario\n"
        "  --set NAME=VALUE  override a parameter\n"
        "  --seeds N         how many seeds (3)\n"
        "  --seed N          the first of them, in place of the scenario's\n"
        "  --jobs N          runs at once (all cores)\n"
        "  --json            print one object a part\n"
        "  --no-verify, --out DIR  change nothing, as it verifies and keeps no run\n"
        "\n"
        "example:\n"
        "  evlab map service.json --html map.html\n",
};
