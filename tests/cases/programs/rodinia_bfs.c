// Breadth-first search over an array of structs, with byte masks and a flag that ends the loop.
// call: search -> i32
// args: nodes:i32=9001 graph:{start:i32;degree:i32}[9001]=0..27000 edges:i32[27004]=0..9000 frontier:bool[9001] next:bool[9001] cost:i32[9001]
// args: nodes:i32=21 graph:{start:i32;degree:i32}[21]=0..60 edges:i32[64]=0..20 frontier:bool[21] next:bool[21] cost:i32[21]
#include <stdbool.h>
#include <stdio.h>

struct Node {
    int start;
    int degree;
};

int search(int nodes, struct Node *graph, int *edges, bool *frontier, bool *next, int *cost)
{
    int level = 0;
    bool more;
#pragma omp parallel for
    for (int id = 0; id < nodes; id++) {
        frontier[id] = id % 1000 == 0;
        next[id] = false;
        cost[id] = frontier[id] ? 0 : -1;
    }
    do {
        more = false;
        level++;
#pragma omp parallel for
        for (int id = 0; id < nodes; id++) {
            if (frontier[id] == true) {
                frontier[id] = false;
                for (int e = graph[id].start; e <= graph[id].start + graph[id].degree % 4; e++) {
                    int to = edges[e];
                    if (cost[to] < 0) {
#pragma omp atomic write
                        next[to] = true;
                    }
                }
            }
        }
#pragma omp parallel for reduction(|| : more)
        for (int id = 0; id < nodes; id++)
            if (next[id]) {
                frontier[id] = more = true;
                next[id] = false;
                cost[id] = level;
            }
    } while (more);
    return level;
}

int main(void)
{
    struct Node graph[2] = {{0, 0}, {1, 0}};
    int edges[2] = {1, 0}, cost[2];
    bool frontier[2], next[2];
    printf("%d levels\n", search(2, graph, edges, frontier, next, cost));
}
