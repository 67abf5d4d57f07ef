long sum_locally(long count) {
    long sum = 0;
    for (long index = 0; index < count; index++)
        sum += index;
    return sum;
}
