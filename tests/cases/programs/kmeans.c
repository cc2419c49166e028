// Nearest centres, with a two-dimensional local array reduced as a section and counts kept by atomics.
// call: cluster -> i32
// args: points:i32=6007 dims:i32=5 k:i32=7 feature:f32[30035]=-50..50,whole centre:f32[35]=-50..50,whole member:i32[6007]=-1..-1
// args: points:i32=9 dims:i32=2 k:i32=4 feature:f32[18]=-50..50,whole centre:f32[8]=-50..50,whole member:i32[9]=-1..-1
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

__inline static float distance(float *a, float *b, int dims)
{
    float sum = 0.0;
    while (dims-- > 0) {
        float d = *a++ - *b++;
        sum += d * d;
    }
    return (sum);
}

static int nearest(float *point, float *centre, int k, int dims)
{
    int index = -1, i;
    float least = FLT_MAX, d;
    for (i = 0; i < k; i++)
        if ((d = distance(point, &centre[i * dims], dims)) < least) {
            least = d;
            index = i;
        }
    return index;
}

int cluster(int points, int dims, int k, float *feature, float *centre, int *member)
{
    int i, j, index, moved, loop = 0, size[k];
    float sum[k][dims];
    do {
        moved = 0;
        memset(size, 0, sizeof size);
        memset(sum, 0, sizeof sum);
#pragma omp parallel for private(j, index) reduction(+ : moved, sum[:k][:dims])
        for (i = 0; i < points; i++) {
            index = nearest(feature + i * dims, centre, k, dims);
            moved += member[i] != index;
            member[i] = index;
#pragma omp atomic
            size[index]++;
            for (j = 0; j < dims; j++)
                sum[index][j] += feature[i * dims + j];
        }
        // Whole coordinates keep the sums exact, so no tie depends on their order.
        for (i = 0; i < k; i++)
            for (j = 0; size[i] && j < dims; j++)
                centre[i * dims + j] = floorf(sum[i][j] / size[i]);
    } while (moved > points / 50 && ++loop < 8);
    return loop;
}

int main(void)
{
    float feature[] = {1, 2, 9}, centre[] = {0, 8};
    int member[3] = {0};
    printf("%d passes\n", cluster(3, 1, 2, feature, centre, member));
}
