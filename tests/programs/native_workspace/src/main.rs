unsafe extern "C" {
    fn sum_locally(count: i64) -> i64;
}

fn main() {
    unsafe {
        native::count_down(33);
        println!("{} {} {}", native::work(1000), sum_locally(10), env!("BUILD_SCRIPT_RESULT"));
    }
}
