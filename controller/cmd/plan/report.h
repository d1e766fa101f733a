/* A forecast, for people and for programs. A Fleet with no manifest is shown only if it changes. */
#pragma once

#include "cmd/plan/forecast.h"

json_t *forecast_to_json(const struct forecast *forecast);
void forecast_write(const struct forecast *forecast, bool colour, struct buf *out);
