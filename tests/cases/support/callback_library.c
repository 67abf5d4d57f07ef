void call_repeatedly(void (*function)(void), long iterations) {
    for (long i = 0; i < iterations; i++)
        function();
}
