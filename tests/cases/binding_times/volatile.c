// options: --entry poll --static s --static device
static const volatile int ready = 1;
struct device { int base; volatile int status; };

int poll(int s, struct device *device)
{
    volatile int spin = s;
    _Atomic int shared = s;
    int sum = spin + 1; // dynamic: spin + 1

    sum += shared + 1; // dynamic: shared + 1
    sum += ready + 1; // dynamic: ready + 1
    sum += device->status + 1; // dynamic: device->status + 1
    return sum + (device->base + 1); // static: device->base + 1
}
