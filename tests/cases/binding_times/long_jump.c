// options: --entry retry --static s
#include <setjmp.h>

static jmp_buf again;
static int attempts;

int retry(int s, int d)
{
    attempts = s;
    setjmp(again);
    if (attempts + 1 < d) { // dynamic: attempts + 1
        attempts = d;
        longjmp(again, 1);
    }
    return 0;
}
