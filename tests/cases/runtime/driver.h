/* A case is analyzed without DRIVER. With it, its `main` compares versions with the generic code. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "specializer.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

/* A version that must be fully specialized. */
#define SPECIALIZE(entry, ...) \
    ({ \
        rts_##entry##_fn version_ = rts_##entry(__VA_ARGS__); \
        const char *why_ = rts_##entry##_why(version_); \
        if (why_) \
            fprintf(stderr, "line %d: %s\n", __LINE__, why_), exit(1); \
        version_; \
    })
