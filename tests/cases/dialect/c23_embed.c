/* This file holds itself. It is long enough that GCC leaves the directive in its output. Needs GCC 15 or Clang 19. */
static const unsigned char own[] = {
#embed __FILE__
};

int main(void) { return own[3] != 'T' || own[sizeof own - 2] != '}'; }
