// Each pair once, with atomic updates of both partners' forces and a struct of settings at file scope.
// call: forces -> f64
// args: n:i32=300 position:f64[300,3]=0..8 force:f64[300,3]
// args: n:i32=4 position:f64[4,3]=0..2 force:f64[4,3]
// tolerance: 1e-9
#include <math.h>
#include <stdio.h>

struct {
    double box, cutoff;
    long evaluations;
} settings = {8.0, 2.5};

double forces(int n, double (*position)[3], double (*force)[3])
{
    double energy = 0, d[3];
    int i, j, k;
    settings.evaluations++;
#pragma omp parallel default(none) shared(n, position, force, settings) private(i, j, k, d) reduction(+ : energy)
    {
#pragma omp for
        for (i = 0; i < n; i++)
            force[i][0] = force[i][1] = force[i][2] = 0;
#pragma omp for schedule(dynamic, 4) nowait
        for (i = 0; i < n - 1; i++)
            for (j = i + 1; j < n; j++) {
                double r2 = 0.5;
                for (k = 0; k < 3; k++) {
                    d[k] = position[i][k] - position[j][k];
                    d[k] -= settings.box * nearbyint(d[k] / settings.box);
                    r2 += d[k] * d[k];
                }
                if (r2 > settings.cutoff * settings.cutoff)
                    continue;
                double r6 = 1 / (r2 * r2 * r2), f = 48 * r6 * (r6 - 0.5) / r2;
                energy += 4 * r6 * (r6 - 1);
                for (k = 0; k < 3; k++) {
#pragma omp atomic update
                    force[i][k] += f * d[k];
#pragma omp atomic
                    force[j][k] = force[j][k] - f * d[k];
                }
            }
    }
    return energy + settings.evaluations;
}

int main(void)
{
    double position[2][3] = {{0}, {1}}, force[2][3];
    printf("%f\n", forces(2, position, force));
}
