/* Many versions live at once, none is writable, and the cache hands out only what is still right. */
#include <errno.h>

#include "../driver.h"

unsigned hash(const char *key, unsigned x);

static int is_mapped(rts_hash_fn version)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, end, found = 0;
    for (char rights[5]; fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, rights) == 3;) {
        CHECK(rights[1] != 'w' || rights[2] != 'x');
        found |= rights[2] == 'x' && start <= (unsigned long)version && (unsigned long)version < end;
    }
    fclose(maps);
    return found;
}

int main(void)
{
    char keys[3][4] = { "one", "two", "six" };
    errno = EDOM;
    rts_hash_fn first = SPECIALIZE(hash, keys[0]), second = SPECIALIZE(hash, keys[0]);
    CHECK(errno == EDOM && first != second && is_mapped(first));
    rts_hash_release(first);
    CHECK(!is_mapped(first) && second(1) == hash("one", 1));

    rts_hash_cache(2);
    first = SPECIALIZE(hash, keys[0]);
    rts_hash_release(first);
    CHECK(is_mapped(first) && rts_hash(keys[0]) == first);
    rts_hash_release(first);
    keys[0][1] = 'r';
    rts_hash_fn changed = SPECIALIZE(hash, keys[0]);
    CHECK(changed(1) == hash("ore", 1));

    // Eviction spares a version that is in use.
    rts_hash_release(SPECIALIZE(hash, keys[1])), rts_hash_release(SPECIALIZE(hash, keys[2]));
    CHECK(changed(2) == hash("ore", 2));
    rts_hash_release(changed);
    CHECK(!is_mapped(changed));
}
