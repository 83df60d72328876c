// options: --entry site --static kind
/* One call has one return address in all versions. A function's own frame is no reason to stay generic. */
__attribute__((noinline)) void *caller(void) { return __builtin_return_address(0); }
__attribute__((noinline)) void *frame(void) { return __builtin_frame_address(0); }

int calls;

__attribute__((noinline)) void *site(int kind)
{
    void *address = kind ? caller() : frame();
    calls++;
    return address;
}

#ifdef DRIVER
#include "driver.h"

int main(void)
{
    void *(*volatile original)(int) = site;
    CHECK(rts_site(1)() == original(1) && rts_site(2)() == original(1));
    rts_site_fn version = rts_site(0);
    const char *why = rts_site_why(version);
    CHECK(version() && calls == 5 && (!why || strncmp(why, "generic", 7)));
}
#endif
