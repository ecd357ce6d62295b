/* What the semaphore's files share. */
#pragma once

#include "policies/lines.h"
#include "policies/semaphore/limit.h"

typedef struct {
    int64_t permits, capacity;
    bool fair, owned;
    Order order;
    const LimitSpec *adapt; /* may be NULL */
} SemaphoreSpec;

/* advice.c */

/* The most permits that it may ever have. */
double semaphore_capacity(const ResourceSpec *resource);
double semaphore_advise_acquire(Advisor *advisor, const Step *step, const Setting *setting);
double semaphore_advise_hold(Advisor *advisor, const Step *step, const Setting *setting);

/* changes.c */

void semaphore_offer_changes(Offers *offers, const Site *site);
