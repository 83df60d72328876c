static int total;
static void add(int x) { total += x; }
static void twice(int x) { total += 2 * x; }
static void maybe(int x) { total += x != 0; }
static void trace(void) {}
static void release(int *p) { (void)p; }
static void rotate(int x) { total += x; }
static int minus(int x) { return -x; }
#define swap(a, b) (a ^= b, b ^= a, a ^= b)

static void body(int x) { if (x) twice(x); } // => if (x) { add(x); add(x); }
static void item(int x) { twice(x); } // => { add(x); add(x); }
static void dangling(int x) { if (x > 5) maybe(x); else add(4); } // => if (x > 5) { if (x) add(1); } else
static void emptied(int x) { while (x--) trace(); add(1); } // => while (x--) { } add(1);
static void labeled(int x) { switch (x) { case 1: trace(); } } // => case 1: ; }
static void removed(void) { if (0) add(9); add(1); } // => { add(1); }
static void fresh(int old, int other) { swap(old, other); add(old); } // => { int old_2 = old; old = other; other = old_2; }
static void hidden(int kept) { rotate(kept); } // skipped: declare `kept`
static int fused(int x) { return minus(-x) - minus(x); } // => return - -x - -x;
static int remark(int x) { return minus /* why */ (x); } // => return /* why */ -x;
static void braced(int *p) { if (p) { release(p); } } // => { release(p); }

int main(void)
{
    body(0);
    item(1);
    dangling(0);
    emptied(3);
    labeled(1);
    removed();
    fresh(1, 2);
    hidden(1);
    braced(&total);
    return total + fused(1) + remark(1) != 12;
}
