/* zlib's own crc32_combine, unmodified, as a parallel compressor calls it once for each block. */
#include "crc32.c"
