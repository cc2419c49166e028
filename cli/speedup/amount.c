#include "amount.h"

#include "failure.h"
#include "study.h"
#include "text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

double unit_named(const char *text, size_t length)
{
    static const struct {
        const char *names;
        double microseconds;
    } units[] = {{"ns,nsec,nanosecond,nanoseconds", 1e-3},         {"us,µs,μs,usec,microsecond,microseconds", 1},
                 {"ms,msec,millis,millisecond,milliseconds", 1e3}, {"s,sec,secs,second,seconds", SECOND_US},
                 {"m,min,mins,minute,minutes", 60 * SECOND_US},    {"h,hour,hours", 3600 * SECOND_US}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (is_listed(text, length, units[i].names))
            return units[i].microseconds;
    return 0;
}

char decimal_mark_of(const char *text)
{
    const char *first = text + strspn(text, DIGITS " :'m"), *last = first;
    if (*first != '.' && *first != ',')
        return 0;
    for (const char *at = first; *at && strchr(DIGITS ".,", *at); at++)
        last = isdigit((unsigned char)*at) ? last : at;
    if (last != first) /* 1,234.5 or 1,234,567 */
        return *last != *first ? *last : *last == '.' ? ',' : '.';
    const size_t whole = strspn(text, DIGITS);
    const bool may_group = text + whole == first && whole >= 1 && whole <= 3 && *text != '0' &&
                           strspn(first + 1, DIGITS) == 3 && tolower((unsigned char)first[4]) != 'e';
    return may_group ? 0 : *first;
}

/* Reads the number at `*at`, and moves past it and any spaces. */
static bool take_number(const char **at, char mark, double *value)
{
    char *plain = text_format("%s", *at), *end = plain;
    const char *from = *at + (**at == '+');
    bool whole = true;
    for (; *from; from++) {
        const bool groups =
            whole && end > plain && strchr(mark == ',' ? ". '" : ", '", *from) && strspn(from + 1, DIGITS) == 3;
        if (groups && *from == ',' && !mark)
            return FAIL(STATUS_FAILED, "has a comma that may mark decimals or thousands; write a decimal point, and no "
                                       "thousands separator");
        if (whole && *from == (mark ? mark : '.')) {
            *end++ = '.';
            whole = false;
        } else if (isdigit((unsigned char)*from)) {
            *end++ = *from;
        } else if (!groups) {
            break;
        }
    }
    const size_t digits = (size_t)(end - plain);
    memcpy(end, from, strlen(from) + 1); /* an exponent may follow */
    *value = strtod(plain, &end);
    if (!digits || end < plain + digits || (end > plain + digits && tolower((unsigned char)*from) != 'e'))
        return FAIL(STATUS_FAILED, "is not a positive number");
    from += (size_t)(end - plain) - digits;
    *at = from + strspn(from, " ");
    return true;
}

static bool check_range(double value)
{
    return (value >= 1e-9 && value <= 1e18) ||
           FAIL(STATUS_FAILED, value ? "is out of range" : "is zero; give it with more digits");
}

bool read_quantity(const char *text, char mark, double *value)
{
    return take_number(&text, mark, value) && (!*text || FAIL(STATUS_FAILED, "is not a number")) && check_range(*value);
}

bool read_time(const char *text, char mark, double unit_us, double *microseconds)
{
    double value, minutes = 0;
    *microseconds = 0;
    for (const char *at = text; at == text || *at;) {
        const bool is_first = at == text;
        if (!take_number(&at, mark, &value))
            return false;
        if (*at == ':' && at[1]) {
            minutes = 60 * minutes + value;
            unit_us = SECOND_US;
            at++;
            continue;
        }
        const size_t length = strcspn(at, DIGITS " ");
        const double unit = length ? unit_named(at, length) : is_first || strchr(text, ':') ? unit_us : 0;
        if (!unit)
            return FAIL(STATUS_FAILED, "is not a time such as 1.5, 20ms or 1m2.5s");
        *microseconds += value * unit;
        at += length + strspn(at + length, " ");
    }
    *microseconds += minutes * 60 * SECOND_US;
    return check_range(*microseconds);
}
