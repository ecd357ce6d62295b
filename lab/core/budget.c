/* A token bucket for retries. */
#include "core/core.h"

static const Wide ONE_TOKEN = (Wide)BILLION * BILLION;

static void add_tokens(Engine *engine, Resource *budget, Wide extra)
{
    const BudgetSpec *spec = &budget->spec->budget;
    Wide size = (Wide)spec->tokens * BILLION;
    budget->tokens += extra + (Wide)(engine->now_ns - budget->refilled_ns) * (Wide)spec->per_second;
    budget->tokens = budget->tokens < size ? budget->tokens : size;
    budget->refilled_ns = engine->now_ns;
}

void budget_credit_request(Engine *engine, Resource *budget)
{
    add_tokens(engine, budget, (Wide)budget->spec->budget.per_request * BILLION);
}

bool budget_spend(Engine *engine, Resource *budget)
{
    add_tokens(engine, budget, 0);
    if (budget->tokens < ONE_TOKEN) {
        return false;
    }
    budget->tokens -= ONE_TOKEN;
    return true;
}
