/* Numbers and times as people and spreadsheets write them. */
#ifndef CLI_SPEEDUP_AMOUNT_H
#define CLI_SPEEDUP_AMOUNT_H

#include <stdbool.h>
#include <stddef.h>

#define SECOND_US 1e6

/* The microseconds in the unit that these characters name, or 0. */
double unit_named(const char *text, size_t length);

/* The decimal mark that this number shows its writer to use, or 0 if it could be either. */
char decimal_mark_of(const char *text);

/* Both take positive values only. `mark` is the decimal mark, or 0 for a point where "1,234" is then refused. A time is
 * a number in `unit_us`, a number and its unit, "1m2.5s" or "1:02.5". */
bool read_quantity(const char *text, char mark, double *value);
bool read_time(const char *text, char mark, double unit_us, double *microseconds);

#endif
