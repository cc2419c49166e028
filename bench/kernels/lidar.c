// A simulated lidar: the range to the nearest of many spheres along each beam. Small structs, passed by value.
// call: scan
// args: rings:i32=32 columns:i32=512 count:i32=128 spheres:f32[128,4]=1..30 from:f32[3] range:f32[32,512]
// args: rings:i32=3 columns:i32=11 count:i32=5 spheres:f32[5,4]=1..9 from:f32[3] range:f32[3,11]
// bind: rings,columns
// tolerance: 2e-2
#include <math.h>

typedef struct {
    float x, y, z;
} vec;

static inline vec minus(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

/* A near miss reads as a little farther, so that the range has no jump at a sphere's edge. */
static float meet(vec origin, vec along, const float *sphere)
{
    const vec to = minus((vec){sphere[0], sphere[1], sphere[2]}, origin);
    const float middle = dot(to, along), inside = 0.1f * sphere[3] - (dot(to, to) - middle * middle);
    if (inside < 0)
        return fabsf(middle) - 10 * inside;
    return fabsf(middle) - sqrtf(inside);
}

void scan(int rings, int columns, int count, const float spheres[count][4], const float from[3],
          float range[rings][columns])
{
    const vec origin = {from[0], from[1], from[2]};
#pragma omp parallel for collapse(2)
    for (int ring = 0; ring < rings; ring++)
        for (int column = 0; column < columns; column++) {
            const float up = 1.5f * ring / rings, around = 1.5f * column / columns;
            const vec along = {cosf(up) * cosf(around), cosf(up) * sinf(around), sinf(up)};
            float nearest = 100;
            for (int s = 0; s < count; s++) {
                const float distance = meet(origin, along, spheres[s]);
                if (distance < nearest)
                    nearest = distance;
            }
            range[ring][column] = nearest;
        }
}
