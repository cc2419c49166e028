// Sequence alignment by anti-diagonals, whose bounds come from macros and whose scores come from a table.
// call: align -> i32
// args: n:i32=150 m:i32=211 a:u8[150]=0..3 b:u8[211]=0..3 score:i16[151,212]
// args: n:i32=9 m:i32=4 a:u8[9]=0..3 b:u8[4]=0..3 score:i16[10,5]
// args: n:i32=0 m:i32=2 a:u8[0]=0..3 b:u8[2]=0..3 score:i16[1,3]
#include <stdio.h>
#define max(a, b) ({ __typeof__(a) a_ = (a), b_ = (b); a_ > b_ ? a_ : b_; })
#define GAP 2

int similarity[4][4] = {{3, -1, 0, -1}, {-1, 3, -1, 0}, {0, -1, 3, -1}, {-1, 0, -1, 3}};

int align(int n, int m, unsigned char a[n], unsigned char b[m], short score[n + 1][m + 1])
{
    for (int i = 0; i <= n; i++)
        score[i][0] = -GAP * i;
    for (int j = 0; j <= m; j++)
        score[0][j] = -GAP * j;
    for (int d = 2; d <= n + m; d++) {
        int first = max(1, d - m), last = d - 1 < n ? d - 1 : n;
#pragma omp parallel for if (last - first > 16)
        for (int i = first; i <= last; i++) {
            int j = d - i;
            int gap = max(score[i - 1][j], score[i][j - 1]) - GAP;
            score[i][j] = max(gap, score[i - 1][j - 1] + similarity[a[i - 1]][b[j - 1]]);
        }
    }
    return score[n][m];
}

int main(void)
{
    unsigned char a[] = {0, 1, 2}, b[] = {0, 2};
    short score[4][3];
    printf("%d\n", align(3, 2, a, b, score));
}
