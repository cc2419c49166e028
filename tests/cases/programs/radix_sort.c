// Counts for each thread, a scan by one of them, and a stable scatter.
// call: sort_keys
// args: n:i32=30011 keys:u16[30011]=0..65535 spare:u16[30011]
// args: n:i32=5 keys:u16[5]=0..65535 spare:u16[5]
#include <stdint.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#else
static int omp_get_thread_num(void) { return 0; }
static int omp_get_num_threads(void) { return 1; }
#endif
#define MAX_THREADS 8
#define BUCKETS 16

void sort_keys(int n, uint16_t *keys, uint16_t *spare)
{
    int place[MAX_THREADS][BUCKETS];
#pragma omp parallel num_threads(MAX_THREADS)
    {
        int me = omp_get_thread_num(), team = omp_get_num_threads();
        int share = (n + team - 1) / team, first = me * share, end = first + share > n ? n : first + share;
        uint16_t *from = keys, *to = spare;
        for (int shift = 0; shift < 16; shift += 4) {
            memset(place[me], 0, sizeof place[me]);
            for (int i = first; i < end; i++)
                place[me][from[i] >> shift & (BUCKETS - 1)]++;
#pragma omp barrier
#pragma omp single
            for (int b = 0, total = 0; b < BUCKETS; b++)
                for (int t = 0; t < team; t++) {
                    int count = place[t][b];
                    place[t][b] = total;
                    total += count;
                }
            for (int i = first; i < end; i++)
                to[place[me][from[i] >> shift & (BUCKETS - 1)]++] = from[i];
#pragma omp barrier
            uint16_t *swap = from;
            from = to;
            to = swap;
        }
    }
}
