//! Stands in for `errand __stage` in this crate's tests.

fn main() {
    errand_sandbox::inner_stage()
}
