/* Sizes, thread counts and turns: what timing kernels and timing programs share. */
#include "sources.h"

#include "analysis.h"
#include "failure.h"
#include "fill.h"
#include "json.h"
#include "literal.h"
#include "text.h"

#include <math.h>
#include <string.h>

enum { USUAL_SECONDS = 10, FEWEST_STEPS = 4, REFINEMENTS = 2, EVERY_COUNT_UP_TO = 4 };

static const double SIZE_SHARE = 0.1;   /* of the budget, for each size on the way */
static const double LONGEST_CALL = 0.1; /* of the budget, at any size */

void shuffle(size_t *order, size_t count, uint64_t *random)
{
    for (size_t i = 0; i < count; i++) {
        const size_t other = random_next(random) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

int next_thread_count(int threads, int cores, bool in_full)
{
    const int power = 1 << ilogb(threads);
    const int next = !in_full ? 4 * threads : threads < EVERY_COUNT_UP_TO ? threads + 1 : threads + power / 2;
    return threads >= cores ? 0 : next < cores ? next : cores;
}

int cores_to_use(const options *parsed)
{
    const int cores = hl_host_describe().cores, limit = parsed->library.max_cores;
    return limit && limit < cores ? limit : cores;
}

typedef struct range {
    options options; /* with assignments of its own */
    const char **word;
    uint64_t from, to;
    measurer *measure;
    study *study;
    double budget_us;
} range;

/* A path may have two dots too. */
static const char *find_dots(const char *word)
{
    const char *value = strchr(word, '='), *dots = value ? strstr(value, "..") : NULL;
    return dots && value[1] >= '0' && value[1] <= '9' && !strchr(value, '/') ? dots : NULL;
}

static bool read_range(range *sizes)
{
    const char **given = sizes->options.assignments;
    size_t count = 0;
    while (given[count])
        count++;
    sizes->options.assignments = memcpy(kept_allocate(count + 1, sizeof *given), given, count * sizeof *given);
    for (const char **word = sizes->options.assignments; *word; word++) {
        const char *dots = find_dots(*word);
        if (!dots)
            continue;
        if (sizes->word)
            return FAIL(STATUS_USAGE, "only one size can be swept, but both %s and %s are ranges", *sizes->word, *word);
        const int length = (int)strcspn(*word, "=");
        const char *from = text_format("%.*s", (int)(dots - *word) - length - 1, *word + length + 1);
        if (!literal_count(from, 1, 1ULL << 52, &sizes->from) ||
            !literal_count(dots + 2, sizes->from + 1, 1ULL << 53, &sizes->to))
            return FAIL(STATUS_USAGE, "%s: %s", *word, failure_message());
        sizes->study->size_name = text_printable(text_format("%.*s", length, *word));
        sizes->word = word;
    }
    return true;
}

static bool measure_at(range *sizes, double size, bool in_full)
{
    heat *at = study_heat(sizes->study, size);
    at->first = NULL;
    const char *stage = "";
    if (sizes->word) {
        *sizes->word = text_format("%s=%.0f", sizes->study->size_name, size);
        stage = text_format("%s: ", *sizes->word);
    }
    const double budget_us = sizes->budget_us * (in_full ? 1 : SIZE_SHARE);
    return sizes->measure(&(occasion){&sizes->options, sizes->study, at, budget_us, in_full, stage}) ||
           FAIL(failure_status(), "%s%s", stage, failure_message());
}

static double plain_us(const heat *at)
{
    const series *plain = plain_series(at);
    return plain ? plain->time.value : 0;
}

/* Goes up while the growth so far says that the next size is affordable. Leaves the last size to the caller. */
static bool climb(range *sizes, double *last)
{
    const double span = (double)sizes->to / (double)sizes->from;
    const int steps = (int)fmax(ceil(log10(span) - 1e-9), FEWEST_STEPS);
    double before_us = INFINITY;
    for (int step = 1; step <= steps; step++) {
        const double next =
            step == steps ? (double)sizes->to : round((double)sizes->from * pow(span, 1.0 * step / steps));
        if (next == *last)
            continue;
        if (!measure_at(sizes, *last, false))
            return false;
        const double us = plain_us(study_last(sizes->study));
        const double next_us = us * fmax(us / before_us, 1);
        if (next_us > LONGEST_CALL * sizes->budget_us) {
            study_note(sizes->study,
                       text_format("The sweep stopped at %s, since the next size would take %s or more each time. "
                                   "A larger --budget takes it further.",
                                   *sizes->word, text_duration(next_us)));
            break;
        }
        before_us = us > 0 ? us : INFINITY;
        *last = next;
    }
    return true;
}

bool sweep(const options *parsed, measurer *measure, study *all)
{
    range sizes = {.options = *parsed,
                   .measure = measure,
                   .study = all,
                   .budget_us = (parsed->budget > 0 ? parsed->budget : USUAL_SECONDS) * 1e6};
    if (!read_range(&sizes))
        return false;
    double last = (double)sizes.from;
    if ((sizes.word && !climb(&sizes, &last)) || !measure_at(&sizes, last, true))
        return false;
    for (int i = 0; sizes.word && i < REFINEMENTS; i++) {
        const crossover found = find_crossover(all);
        if (!found.before || found.first->size - found.before->size < 2)
            break;
        if (!measure_at(&sizes, round(sqrt(found.before->size * found.first->size)), false))
            return false;
    }
    return true;
}
