// A callback with a void pointer to its parameters, and local arrays of variable length.
// call: ensemble
// args: n:i32=301 y:f64[301,3]
// tolerance: 1e-8
#include <math.h>
typedef void (*rhs)(double t, const double *y, double *dy, const void *p);
struct par { double s, r, b; };
static void lorenz(double t, const double *y, double *d, const void *vp) { const struct par *p = vp; (void)t;
  d[0] = p->s*(y[1]-y[0]); d[1] = y[0]*(p->r-y[2])-y[1]; d[2] = y[0]*y[1]-p->b*y[2]; }
static void step(rhs f, int m, double t, double h, double *y, const void *p) {
  double k[4][m], w[m]; static const double c[] = {0, .5, .5, 1};
  for (int s = 0; s < 4; s++) { for (int i = 0; i < m; i++) w[i] = y[i] + (s ? h*c[s]*k[s-1][i] : 0); (*f)(t + c[s]*h, w, k[s], p); }
  for (int i = 0; i < m; i++) y[i] += h/6*(k[0][i]+2*k[1][i]+2*k[2][i]+k[3][i]); }
void ensemble(int n, double y[][3]) {
  #pragma omp parallel for
  for (int e = 0; e < n; e++) for (double t = 0; t < 0.2; t += 0.01) step(&lorenz, 3, t, 0.01, y[e], &(struct par){10, 28, 8./3}); }
