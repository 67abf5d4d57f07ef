unsafe extern "C" {
    pub fn work(iteration_count: i64) -> i64;
    pub fn count_down(count: u64);
}
