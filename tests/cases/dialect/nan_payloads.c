/* A NaN with a payload is a constant. */
#include <stdio.h>

static const union { double number; unsigned long long bits; } doubles[] = {
    {__builtin_nan("0x123")}, {-__builtin_nan("")}, {__builtin_nans("")}, {__builtin_nans("7")},
};
static const union { float number; unsigned bits; } single = {__builtin_nanf("010")};

int main(void) {
    for (int i = 0; i < 4; i++) printf("%llx ", doubles[i].bits);
    printf("%x\n", single.bits);
    return 0;
}
