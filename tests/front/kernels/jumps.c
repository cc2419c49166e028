// Every kind of jump lands where C says: backwards, past declarations, into loops and branches, and Duff's device.
// call: jumps
// args: n:i32=400 x:i32[400]=0..999 y:i32[400,10]
static int backwards(int v)
{
    int steps = 0;
again:
    if (v > 1) {
        int next = v % 2 ? 3 * v + 1 : v / 2;
        v = next;
        if (++steps < 50)
            goto again;
    }
    return steps;
}

static int cleanup(int v)
{
    int status = 1;
    if (v % 5 == 0)
        goto third;
    int a = v * 2, list[2] = {v, a};
    if (v % 5 == 1)
        goto second;
    int b = a + 7;
    if (v % 5 == 2)
        goto first;
    status += 1000;
first:
    status += b;
second:
    status += a + list[v & 1];
third:
    return status;
}

static int duff(int count)
{
    int sum = 0, rounds = (count + 3) / 4;
    switch (count % 4) {
    case 0:
        do {
            sum += 1;
        case 3:
            sum *= 3;
        case 2:
            sum ^= rounds;
        case 1:
            sum %= 1009;
        } while (--rounds > 0);
    }
    return sum;
}

static int into_loop(int v)
{
    int i = v % 4, total = 0;
    if (v & 8)
        goto middle;
    for (i = 0; i < 6; i++) {
        total += 10;
        if (i == 2)
            continue;
    middle:
        total += i;
        if (total > 45)
            break;
    }
    return total;
}

static int into_branch(int v)
{
    int r = 0;
    if (v % 3 == 0) {
        int kept = v;
        r = 5;
        if (v % 2)
            goto other;
        r += kept;
    shared:
        r *= 2;
    } else {
        r = 7;
    other:
        r += 100;
        if (v % 4 == 1)
            goto shared;
    }
    return r;
}

static int machine(unsigned bits)
{
    int out = 0;
    if (bits & 1)
        goto odd;
even:
    out += 2;
    if (!(bits >>= 1))
        goto done;
    if (bits & 1)
        goto even;
odd:
    out = out * 3 % 101;
    if ((bits >>= 1) & 1)
        goto even;
    if (bits)
        goto odd;
done:
    return out;
}

static int cases(int v)
{
    int r = 0;
    switch ((unsigned char)v) {
        int scratch;
    case 0 ... 9:
    case 200:
        scratch = 4;
        r += scratch;
    case 10 ... 19: {
        int twice = 2 * v;
        r += twice;
        break;
    }
    default:
        r = -1;
        if (v % 2)
            break;
    case 'a' ... 'z':
        scratch = v;
        switch (v % 3) {
        case 0:
            return 77;
        case 1:
            break;
        default:
            scratch++;
        }
        r += scratch;
    }
    return r;
}

static int between_cases(int v)
{
    switch (v % 5) {
    case 0:
        v += 3;
        goto common;
    case 1:
        v *= 2;
        break;
    case 2:
        v -= 9;
    common:
        v ^= 21;
        break;
    }
    return v;
}

static int crossing(int v)
{
    int r = 0;
one:
    r += v & 3;
two:
    r++;
    if ((v >>= 1) % 3 == 1)
        goto one;
    if (v % 7 == 3)
        goto out;
    if (v)
        goto two;
    r = -r;
out:
    return r;
}

void jumps(int n, const int x[n], int y[n][10])
{
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        const int v = x[i];
        y[i][0] = backwards(v);
        y[i][1] = cleanup(v) + cleanup(v + 1);
        y[i][2] = duff(v % 23 + 1);
        y[i][3] = into_loop(v) + into_loop(v / 2);
        y[i][4] = into_branch(v);
        y[i][5] = machine(v);
        y[i][6] = cases(v);
        y[i][7] = between_cases(v);
        y[i][8] = crossing(v);
        y[i][9] = ({
            int found = -1;
            for (int k = 2; k < 20; k++)
                if (v % k == 0) {
                    found = k;
                    goto leave;
                }
        leave:
            found;
        });
    }
}
