/* Decimal floating types keep their value and their trailing zeros, in data and in code. */
#include <stdarg.h>
#include <stdio.h>

struct price { char currency; _Decimal32 cents; _Decimal64 amount; _Decimal128 total; };
typedef float moded __attribute__((mode(DD)));

static const struct price prices[] = { { 'e', 0.10DF, 19.990DD, 1e6111DL }, { 'd', -0.DF, 1.DD / 3, 5 } };
static union { unsigned long long bits; _Decimal64 value; } odd = { 0x7c00000000000007 };
static _Decimal64 special[] = { __builtin_infd64(), -__builtin_nand64(""), __builtin_nansd64(""), 0.00DD, 1e-398DD };

static void show(const void *object, size_t size)
{
    while (size--)
        printf("%02x", ((const unsigned char *)object)[size]);
    putchar('\n');
}

static _Decimal128 sum(int count, ...)
{
    va_list list;
    _Decimal128 total = 0;
    va_start(list, count);
    while (count--)
        total += va_arg(list, _Decimal32);
    va_end(list);
    return total;
}

int main(void)
{
    _Decimal64 tenths = 0;
    moded rate = 1.075dd;
    for (int turn = 0; turn < 10; turn++)
        tenths += 0.1DD;
    _Decimal64 taxed = prices[0].amount * rate, negated = -prices[1].cents;
    _Decimal128 total = sum(2, prices[0].cents, 2.5DF);
    show(&tenths, sizeof tenths);
    show(&taxed, sizeof taxed);
    show(&negated, sizeof negated);
    show(&total, sizeof total);
    show(prices, sizeof prices);
    show(special, sizeof special);
    show(&odd, sizeof odd);
    /* GCC divides in the wider type here, but not there. */
    _Decimal64 third = tenths / 3;
    _Decimal128 thirds[] = { tenths / 3, third, (_Decimal128)(1.DD / 3), 1.DD / 3, tenths / 3 * 1.DL };
    show(thirds, sizeof thirds);
    _Decimal32 one = 1, three = 3, chosen = tenths ? one / three : one;
    _Decimal64 wide[] = { tenths ? one / three : one, (tenths = 1.0DD, one / three), +(one / three), chosen, 0, 0 };
    wide[4] += one / three;
    wide[5] += one++ / three;
    show(wide, sizeof wide);
    tenths++;
    printf("%d %d %d %ld %.17g\n", tenths == 2, !negated, taxed > 21, (long)taxed, (double)taxed);
    printf("%d %d %zu\n", __builtin_isnand64(odd.value), _Generic(1.DF + 1.DD, _Decimal64: 1, default: 0), sizeof(1.DF * 2L));
    return __builtin_fabsd64(-2.DD) != tenths;
}
