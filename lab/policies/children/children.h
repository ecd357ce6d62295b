/* Forks and joins, for the steps that are made of them. */
#pragma once

#include "policies/kit.h"

typedef struct {
    const Kind *kind;
    size_t group;
    /* Optional, for a step that derives a fork and lies on the frame above it. `plan` says how many
     * children to make, in place of `count`, and how many it has made before; `prepare` gets each
     * child before its offer. */
    int64_t (*plan)(const Frame *above, int64_t *earlier);
    void (*prepare)(Engine *engine, const Frame *above, Task *child);
    bool keeps_rejected;    /* such a child stays in the group, and does not fail the step */
    bool interrupts_losers; /* for warnings */
} ForkSpec;

typedef struct {
    Selection selection;
    /* Optional, likewise: how many of the newest children to take. */
    int64_t (*count)(const Frame *above);
    enum {
        ON_TIMEOUT_LEAVE,
        ON_TIMEOUT_CANCEL,
        ON_TIMEOUT_INTERRUPT,
    } on_timeout;
    bool any, fail_fast, for_exit, non_blocking;
} JoinSpec;

/* Each adds such a step in the same place as `origin`. */
Step *derive_fork(Reader *reader, const Step *origin, ForkSpec spec);
Step *derive_join(Reader *reader, const Step *origin, JoinSpec spec);

/* Reads the keys of a `call` that are a join's. */
JoinSpec read_join_options(Reader *reader, Node node);

/* For warnings: the join that takes the children of a fork, or NULL. */
const Step *join_after(Advisor *advisor, const Step *fork, size_t group, const Setting *setting);

/* Likewise, the step that may interrupt them once it has no more use for them, or NULL. */
const Step *canceller_after(Advisor *advisor, const Step *fork, size_t group,
                            const Setting *setting);
bool join_blocks(const Step *join);

#define JOIN_KEYS                                                                                  \
    WAIT_KEYS, {"timeout", "duration"}, {"on_timeout", "'leave|'cancel|'interrupt"},               \
        {"fail_fast", "flag"}, {"for", "'outcome|'exit"},                                          \
    {                                                                                              \
        "blocking", "flag"                                                                         \
    }

void children_offer_changes(Offers *offers, const Site *site);
