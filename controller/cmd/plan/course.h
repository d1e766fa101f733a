/* Private to the forecast: the books of one Fleet. */
#pragma once

#include "cmd/plan/forecast.h"

/* Starts from the Fleet's Instances and PlacementGroup, and the machines that it would take back.
 */
void course_begin(struct forecast *forecast, struct course *course,
                  const struct account_list *accounts);
void course_clear(struct course *course);

void course_start(struct forecast *forecast, struct course *course, struct holding machine);
/* Records the end of a member, which the caller then takes off the roster. */
void course_end(struct forecast *forecast, struct course *course, const struct member *member,
                const char *why);

bool course_has_index(const struct course *course, int index);
/* NULL if there is no such Backend. */
const struct account *course_account_of(const struct course *course, const struct member *member);
/* What a machine is held under in the ledger. To free. */
char *course_ledger_id(const struct course *course, int index);
