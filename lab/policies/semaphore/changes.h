#pragma once

#include "policies/kit.h"

void semaphore_offer_changes(Offers *offers, const Site *site);
