#include <stdio.h>

int twice(int value);

int chatty(int value)
{
    printf("value is %d\n", value);
    return twice(value) + EXTRA;
}
