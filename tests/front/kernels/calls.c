// Inlined calls keep their order, their own copies of arguments, their static locals and their variable-length types.
// call: calls -> f64
// args: n:i32=23 m:i32=7 flat:f64[161] y:i64[16]
// calls: 3
#include <math.h>

typedef double (*curve)(double);
typedef struct {
    const char *unused;
    curve shape;
    double weight;
} stage;

int scale = 3;
static unsigned seed = 12345;
static const int offsets[] = {1, 2, 3}, *const second = offsets + 1;
static double history[4][2] = {{1}, {2, 3}};
static struct { int calls; float sum; } totals;

static unsigned next(void)
{
    return (seed = seed * 1103515245 + 12345) >> 16;
}

static int ticket(void)
{
    static int issued = 10;
    return issued++;
}

static double square(double v) { return v * v; }
static double halve(double v) { return v / 2; }
static double twice(curve f, double v) { return f((*f)(v)); }
static int difference(int a, int b) { return a - b; }
static int bump(int v, int *p) { *p += 1; v += 100; return v + *p; }
static int load(const int *p) { return *p; }
static int clear(int *p) { return *p = 0; }

static double trace(int rows, int cols, double a[rows][cols])
{
    double sum = 0;
    cols = 1;
    for (int i = 0; i < rows && i < (int)(sizeof *a / sizeof **a); i++)
        sum += a[i][i];
    return sum + cols;
}

double calls(int n, int m, double *flat, long y[16])
{
    int k = 5, width = m;
    y[0] = difference(next(), next());
    y[1] = next() % 100 - next() % 7;
    y[2] = ticket() * 100;
    y[2] += ticket();
    y[3] = bump(1, &k) + scale * *second;
    y[4] = load(&k) - clear(&k);
    y[5] = difference(difference(9, k), difference(k, 4));
    y[6] = k++ || bump(0, &k) || clear(&k);
    y[7] = k > 5 && clear(&k);
    k ? bump(0, &k) : clear(&k);
    y[8] = k;
    y[9 + next() % 2] = next();

    typedef double row[width];
    width = 1;
    row *grid = (row *)flat;
    double(*other)[n] = (double(*)[n])flat;
    y[11] = sizeof(row) + (&grid[n - 1] - grid) * 1000 + sizeof(char[n][width + 1]);
    grid++;
    y[12] = 1000 * ((*grid)[2] + other[m - 1][1] + (*(double(*)[n][m])flat)[3][4]);
    y[13] = 1000 * (trace(n, m, grid - 1) + trace(m, n, other));

    const stage stages[] = {{0, square, 2}, {0, halve, 3}, {0, fabs, 4}};
    double result = twice(square, flat[0]) + twice(n > 3 ? halve : sin, flat[1]);
    for (int i = 0; i < n; i++)
        result += stages[i % 3].weight * stages[i % 3].shape(flat[i]);
    history[totals.calls++ % 4][1] += result;
    totals.sum += history[1][1];
    y[14] = totals.calls;
    return result + totals.sum;
}
