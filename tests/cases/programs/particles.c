// An array of padded structs, updated in place through a pointer.
// call: advance -> i32
// args: swarm:{position:f32[3];velocity:f32[3];bounces:i16;age:f64}[20011] count:i32=20011 dt:f32=0.25
// args: swarm:{position:f32[3];velocity:f32[3];bounces:i16;age:f64}[37] count:i32=37 dt:f32=0.5
#include <stdio.h>
#include <stdlib.h>

typedef struct particle {
    float position[3], velocity[3];
    short bounces;
    double age;
} particle;

static int reflect(particle *p, int axis)
{
    float *at = &p->position[axis];
    if (*at >= -1.0f && *at <= 1.0f)
        return 0;
    *at = (*at > 0 ? 2.0f : -2.0f) - *at;
    p->velocity[axis] *= -0.5f;
    p->bounces++;
    return 1;
}

int advance(particle *swarm, int count, float dt)
{
    int hits = 0;
#pragma omp parallel for reduction(+ : hits)
    for (int i = 0; i < count; ++i) {
        particle *p = swarm + i;
        for (int axis = 0; axis < 3; ++axis) {
            p->position[axis] += dt * p->velocity[axis];
            hits += reflect(p, axis);
        }
        p->age += dt;
    }
    return hits;
}

int main(void)
{
    particle *swarm = calloc(100, sizeof(particle));
    printf("%d bounces\n", swarm ? advance(swarm, 100, 0.1f) : 0);
    free(swarm);
}
