// A variable that advances by another that advances does not move in step with the loop.
// call: squares -> i32
// args: n:i32=100 y:i32[100]
int squares(int n, int y[n])
{
    int odd = -1, square = 0;
    for (int i = 0; i < n; i++) {
        odd += 2;
        square += odd;
        y[i] = square;
    }
    return square;
}
