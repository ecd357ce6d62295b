#pragma once

#include "policies/kit.h"

void executor_offer_changes(Offers *offers, const Site *site);
