#include <stdio.h>

int main(void) {
    int lines = 0;
    for (int c; (c = getchar()) != EOF;) lines += c == '\n';
    printf("%d\n", lines);
}
