/* Services by name. The policy that runs them reads their other keys. */
#include "scenario/reader.h"

#include "support/fatal.h"

#include <string.h>

enum {
    MOST_SERVICES = 256
};

static const ServiceType *find_type(Language policy)
{
    while (*policy && !(*policy)->service) {
        policy++;
    }
    INVARIANT(*policy);
    return (*policy)->service;
}

void declare_services(Reader *reader, Node node)
{
    Words names = read_sorted_names(reader, node);
    size_t count = json_object_size(node.json);
    if (count > MOST_SERVICES) {
        reader_refuse(reader, node, "more than the limit of %d services", MOST_SERVICES);
    }
    ServiceSpec *services = arena_allocate(reader->arena, count, sizeof *services);
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        Node one = node_key(reader, node, names[i]);
        ServiceSpec *service = &services[i];
        *service = (ServiceSpec){names[i], one.path, i, .type = find_type(reader->language)};
        read_members(reader, one, service->type->keys);
        Node replicas = node_option(reader, one, "replicas");
        service->replicas = read_between(reader, replicas, 1, ENDLESS, 1);
        Node autoscale = node_option(reader, one, "autoscale");
        service->scales = autoscale.json != NULL;
        service->most_replicas = service->replicas;
        if (service->scales) {
            read_object(reader, autoscale);
            Node max = node_required(reader, autoscale, "max");
            service->most_replicas =
                larger(service->replicas, read_between(reader, max, 1, ENDLESS, 1));
            if (service->most_replicas > service->replicas) {
                replicas = max;
            }
        }
        Node cores = node_option(reader, one, "cores");
        service->shares_cores =
            json_is_string(cores.json) && strcmp(json_string_value(cores.json), "shared") == 0;
        service->cores = service->shares_cores ? (Cores){0} : read_cores(reader, cores);
        service->billed = cores_are_limited(&service->cores) ? service->cores.size : BILLION;
        service->cost =
            read_positive(reader, node_option(reader, one, "cost"), UNIT_NUMBER, BILLION);
        service->resource_count = json_object_size(json_object_get(one.json, "resources"));
        total = add_saturating(total, service->most_replicas);
        if (total > MOST_REPLICAS) {
            reader_refuse(reader, replicas, "more than the limit of 10,000 replicas in all");
        }
    }
    reader->service_names = reader_word_set(reader, names);
    reader->scenario->services = services;
    reader->scenario->service_count = count;
}

void read_services(Reader *reader, Node node)
{
    for (size_t i = 0; i < reader->scenario->service_count; i++) {
        /* The arena owns them, so the cast is safe. */
        ServiceSpec *service = (ServiceSpec *)&reader->scenario->services[i];
        service->settings =
            service->type->read(reader, node_key(reader, node, service->name), service);
    }
}

const ServiceSpec *read_service_name(Reader *reader, Node node)
{
    const char *name = read_name(reader, node);
    if (!json_object_get(reader->service_names, name)) {
        reader_refuse_name(reader, node, "no service", name, reader->service_names);
    }
    return &reader->scenario->services[names_intern(reader->service_names, name)];
}
