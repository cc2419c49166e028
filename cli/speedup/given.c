/* Timings as arguments: NAME=TIME,TIME,... */
#include "sources.h"

#include "amount.h"
#include "failure.h"
#include "text.h"

#include <string.h>

static bool read_word(const char *word, study *all)
{
    const int length = (int)strcspn(word, "=");
    if (!length || !word[length])
        return FAIL(STATUS_USAGE, "'%s' is not of the form NAME=TIME, such as serial=1.5s", word);
    const series like = series_named(text_format("%.*s", length, word));
    series *row = heat_series(study_heat(all, 0), &like);

    char *list = text_format("%s", word + length + 1);
    /* "1,5s" may be one time with a decimal comma, and "1.2,1.3ms" two in either unit. */
    const bool has_units = strpbrk(list, "smhSMH:"), has_points = strchr(list, '.');
    if (!has_units && !has_points && strchr(list, ',') && strchr(list, ',') == strrchr(list, ','))
        return FAIL(STATUS_USAGE, "%s may be one time or two; write a decimal point, or a unit after each", word);
    for (char *item; (item = strsep(&list, ","));) {
        double us;
        item += strspn(item, " ");
        if (!read_time(item, '.', SECOND_US, &us))
            return FAIL(STATUS_USAGE, "%s: '%s' %s", word, item, failure_message());
        if (has_units && !strpbrk(item, "smhSMH:"))
            return FAIL(STATUS_USAGE, "%s: '%s' has no unit, though others do; commas part the timings", word, item);
        series_add(row, us);
    }
    return true;
}

bool read_given(const char *const *words, study *all)
{
    all->title = "Given timings";
    for (; *words; words++)
        if (!read_word(*words, all))
            return false;
    return true;
}
