// options: --entry find --static pattern --static failure --static length
int find(const char *pattern, const int *failure, int length, const char *text) // keys: matched (selector)
{
    int matched = 0;

    for (int i = 0; text[i]; i++) {
        while (matched > 0 && pattern[matched] != text[i]) // static: pattern[matched]
            matched = failure[matched - 1];
        if (pattern[matched] == text[i])
            matched++;
        if (matched == length) // static: matched == length
            return i + 1 - length;
    }
    return -1;
}
