// Radar: one predict-and-update step of a Kalman filter for each track. Structs as state, in double precision.
// call: track
// args: tracks:i32=4096 dt:f64=0.05 state:f64[4096,20]=0..0 seen:f64[4096,2]=-50..50 where:f64[4096,2]
// args: tracks:i32=7 dt:f64=0.5 state:f64[7,20]=0..0 seen:f64[7,2] where:f64[7,2]
// bind: tracks,state
// calls: 3
#include <string.h>

typedef struct {
    double x[4];
    double p[4][4];
} filter;

static void predict(filter *f, double dt)
{
    const double step[4][4] = {{1, 0, dt, 0}, {0, 1, 0, dt}, {0, 0, 1, 0}, {0, 0, 0, 1}};
    double moved[4][4] = {{0}};
    f->x[0] += dt * f->x[2];
    f->x[1] += dt * f->x[3];
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            for (int k = 0; k < 4; k++)
                moved[i][j] += step[i][k] * f->p[k][j];
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            f->p[i][j] = i == j ? 0.1 : 0;
            for (int k = 0; k < 4; k++)
                f->p[i][j] += moved[i][k] * step[j][k];
        }
}

static void update(filter *f, int axis, double seen)
{
    double row[4];
    memcpy(row, f->p[axis], sizeof row);
    const double surprise = seen - f->x[axis], doubt = row[axis] + 2;
    for (int i = 0; i < 4; i++) {
        const double gain = f->p[i][axis] / doubt;
        f->x[i] += gain * surprise;
        for (int j = 0; j < 4; j++)
            f->p[i][j] -= gain * row[j];
    }
}

void track(int tracks, double dt, double state[tracks][20], const double seen[tracks][2], double where[tracks][2])
{
#pragma omp parallel for
    for (int t = 0; t < tracks; t++) {
        filter f;
        memcpy(&f, state[t], sizeof f);
        predict(&f, dt);
        update(&f, 0, seen[t][0]);
        update(&f, 1, seen[t][1]);
        memcpy(state[t], &f, sizeof f);
        where[t][0] = f.x[0];
        where[t][1] = f.x[1];
    }
}
