// Vector search: the closest of 4096 stored vectors to a query, merged under a critical section.
// call: nearest -> i32
// args: count:i32=4096 dim:i32=128 stored:f32[4096,128] query:f32[128]
// bind: count,dim,stored
#include <float.h>

int nearest(int count, int dim, const float stored[count][dim], const float query[dim])
{
    float best = FLT_MAX;
    int where = -1;
    #pragma omp parallel
    {
        float my_best = FLT_MAX;
        int my_where = -1;
        #pragma omp for nowait
        for (int i = 0; i < count; i++) {
            float distance = 0;
            #pragma omp simd reduction(+:distance)
            for (int d = 0; d < dim; d++)
                distance += (stored[i][d] - query[d]) * (stored[i][d] - query[d]);
            if (distance < my_best)
                my_best = distance, my_where = i;
        }
        #pragma omp critical
        if (my_best < best)
            best = my_best, where = my_where;
    }
    return where;
}
