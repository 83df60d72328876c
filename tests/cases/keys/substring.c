// options: --entry find --static pattern
int find(const char *pattern, const char *text) // keys: j (selector)
{
    for (int i = 0; text[i]; i++) { // dynamic: i++
        int j = 0;

        while (pattern[j] && text[i + j] == pattern[j]) // static: pattern[j]
            j++;
        if (!pattern[j])
            return i;
    }
    return -1;
}
