// Row pointers into one matrix, a sentinel from <limits.h>, and sections that run beside each other.
// call: shortest_paths -> i64
// args: n:i32=70 dist:i32[4900]=1..1000 extremes:i32[2]
// args: n:i32=3 dist:i32[9]=1..1000 extremes:i32[2]
#include <limits.h>
#define NONE (INT_MAX / 2)
#define FOR(i, n) for (int i = 0; i < (n); i++)

long long shortest_paths(int n, int *dist, int extremes[2])
{
    int(*d)[n] = (int(*)[n])dist;
    long long total = 0;
#pragma omp parallel for collapse(2)
    FOR(i, n) FOR(j, n) d[i][j] = i == j ? 0 : d[i][j] > 300 ? NONE : d[i][j];
    FOR(k, n) {
        int *via = d[k];
#pragma omp parallel for
        FOR(i, n) {
            int *row = d[i], first = row[k];
            if (i == k || first == NONE)
                continue;
#pragma omp simd
            FOR(j, n) if (first + via[j] < row[j]) row[j] = first + via[j];
        }
    }
#pragma omp parallel sections
    {
#pragma omp section
        FOR(i, n * n) total += dist[i];
#pragma omp section
        {
            extremes[0] = INT_MAX, extremes[1] = INT_MIN;
            FOR(j, n) {
                if (j && d[0][j] < extremes[0]) extremes[0] = d[0][j];
                if (d[0][j] > extremes[1]) extremes[1] = d[0][j];
            }
        }
    }
    return total;
}
