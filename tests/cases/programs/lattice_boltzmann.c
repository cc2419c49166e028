// Cells as structs, periodic neighbours, whole-struct copies and an average over the open cells.
// call: timestep -> f32
// args: nx:i32=64 ny:i32=47 cells:{speeds:f32[9]}[3008]=0.05..0.15 spare:{speeds:f32[9]}[3008] blocked:i32[3008]=0..9
// args: nx:i32=1 ny:i32=3 cells:{speeds:f32[9]}[3]=0.05..0.15 spare:{speeds:f32[9]}[3] blocked:i32[3]=1..9
// bind: nx,ny,cells,blocked
// calls: 4
#include <math.h>
#define NSPEEDS 9

typedef struct {
    float speeds[NSPEEDS];
} t_speed;

float timestep(const int nx, const int ny, t_speed *cells, t_speed *spare, int *blocked)
{
    static const int cx[] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    const int opposite[NSPEEDS] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
    const float weight[3] = {4.f / 9.f, 1.f / 9.f, 1.f / 36.f};
    float speed = 0.f;
    int open = 0;
#pragma omp parallel for
    for (int jj = 0; jj < ny; jj++)
        for (int ii = 0; ii < nx; ii++)
            for (int kk = 0; kk < NSPEEDS; kk++)
                spare[ii + jj * nx].speeds[kk] = cells[(ii - cx[kk] + nx) % nx + (jj - cy[kk] + ny) % ny * nx].speeds[kk];
#pragma omp parallel for reduction(+ : speed, open)
    for (int at = 0; at < nx * ny; at++) {
        t_speed in = spare[at], out;
        float density = 0.f, ux = 0.f, uy = 0.f;
        for (int kk = 0; kk < NSPEEDS; kk++) {
            density += in.speeds[kk];
            ux += cx[kk] * in.speeds[kk];
            uy += cy[kk] * in.speeds[kk];
            out.speeds[kk] = in.speeds[opposite[kk]];
        }
        if (blocked[at]) {
            ux /= density, uy /= density;
            for (int kk = 0; kk < NSPEEDS; kk++) {
                float u = 3.f * (cx[kk] * ux + cy[kk] * uy);
                float rest = weight[(kk + 3) / 4] * density * (1.f + u + .5f * u * u - 1.5f * (ux * ux + uy * uy));
                out.speeds[kk] = in.speeds[kk] + 1.2f * (rest - in.speeds[kk]);
            }
            speed += sqrtf(ux * ux + uy * uy);
            ++open;
        }
        cells[at] = out;
    }
    return speed / (float)open;
}
