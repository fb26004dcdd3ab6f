/* Gives files to a fuzz target, with no need of libFuzzer. */
#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        SCOPED(memory) char *text = nullptr;
        struct error err;
        size_t size;
        REQUIRE(file_read(argv[i], SIZE_MAX, &text, &size, &err) >= 0, err);
        LLVMFuzzerTestOneInput((const uint8_t *)text, size);
    }
    printf("%d cases\n", argc - 1);
    return 0;
}
