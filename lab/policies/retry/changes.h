#pragma once

#include "policies/kit.h"

void retry_offer_changes(Offers *offers, const Site *site);
