// Small structs passed and returned by value, compound literals, an enum and a constant scene.
// call: render
// args: width:i32=96 height:i32=64 image:f64[64,96,3]
// args: width:i32=5 height:i32=3 image:f64[3,5,3]
// tolerance: 1e-6
#include <math.h>
#include <stdio.h>

typedef struct { double x, y, z; } vec3;
typedef enum { BALL, RING = 4, FLOOR } shape;

static const struct object {
    shape kind;
    vec3 at, colour;
    double size;
} scene[] = {
    {BALL, {-0.8, 0, 4}, {1, .2, .2}, 0.9},
    {.kind = RING, .at = {1, -0.3, 3.5}, .colour = {.y = 1}, .size = 0.7},
    {FLOOR, {0, -1, 0}, {.5, .5, .6}},
};

static vec3 along(vec3 a, vec3 b, double t) { return (vec3){a.x + t * b.x, a.y + t * b.y, a.z + t * b.z}; }
static double length(vec3 v) { return sqrt(v.x * v.x + v.y * v.y + v.z * v.z); }

static double distance_to(const struct object *o, vec3 p)
{
    p = along(p, o->at, -1);
    switch (o->kind) {
    case BALL: return length(p) - o->size;
    case RING: return hypot(hypot(p.x, p.z) - o->size, p.y) - 0.2;
    default: return p.y;
    }
}

static double nearest(vec3 p, vec3 *colour)
{
    double best = INFINITY;
    for (unsigned i = 0; i < sizeof scene / sizeof *scene; i++) {
        double d = distance_to(scene + i, p);
        if (d < best) {
            best = d;
            if (colour)
                *colour = scene[i].colour;
        }
    }
    return best;
}

void render(int width, int height, double image[height][width][3])
{
#pragma omp parallel for schedule(dynamic, 1) collapse(2)
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            vec3 zero = {0}, ray = {(x - width / 2.) / height, .5 - (double)y / height, 1}, colour = {.1, .1, .3};
            double t = 0, light = 1;
            ray = along(zero, ray, 1 / length(ray));
            for (int step = 0; step < 48 && t < 20; step++) {
                vec3 p = along(zero, ray, t);
                double d = nearest(p, NULL);
                if (d < 1e-3) {
                    nearest(p, &colour);
                    light = fmax(0.1, 10 * nearest(along(p, (vec3){.6, .64, -.48}, 0.1), 0));
                    break;
                }
                t += d;
            }
            double *pixel = image[y][x];
            pixel[0] = light * colour.x, pixel[1] = light * colour.y, pixel[2] = light * colour.z;
        }
}

int main(void)
{
    double image[2][2][3];
    render(2, 2, image);
    printf("%f\n", image[1][1][0]);
}
