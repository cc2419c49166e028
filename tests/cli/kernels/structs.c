struct point {
    float x, y;
};

struct body {
    unsigned char kind;
    struct point position;
    double weights[2];
    short age;
};

void move(int n, struct point by, struct body bodies[n])
{
    #pragma omp parallel for
    for (int i = 0; i < n; i++) {
        bodies[i].position.x += by.x;
        bodies[i].position.y += by.y;
        bodies[i].weights[1] += bodies[i].kind;
        bodies[i].age++;
    }
}
