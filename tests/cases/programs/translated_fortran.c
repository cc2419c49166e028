// In the style of a translator from Fortran: numbers by address, static locals, shifted pointers and labels.
// call: f2c_ -> i32
// args: n:i32[1]=40..50 lda:i32[1]=50..50 a:f64[2500] x:f64[50] y:f64[50]
typedef int integer; typedef double doublereal;
int f2c_(integer *n, integer *lda, doublereal *a, doublereal *x, doublereal *y)
{
    integer a_dim1, a_offset, i__1, i__2;
    static integer i__, j;
    static doublereal temp;
    a_dim1 = *lda; a_offset = 1 + a_dim1; a -= a_offset; --x; --y;
    if (*n <= 0) goto L30;
    i__1 = *n;
#pragma omp parallel for private(i__, i__2, temp)
    for (j = 1; j <= i__1; ++j) {
        temp = 0.; i__2 = *n;
        for (i__ = 1; i__ <= i__2; ++i__) {
            temp += a[i__ + j * a_dim1] * x[i__];
/* L10: */
        }
        y[j] += temp;
    }
L30:
    return 0;
}
