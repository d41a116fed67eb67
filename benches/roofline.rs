//! Each hot kernel's share of the machine's limit, and its gain from a second core.
#![allow(missing_docs)]

mod workloads;

use std::hint::black_box;
use std::time::Instant;

use faer::{Accum, Mat, Par};
use netsieve::numerics::{Job, Pool, instruction_set};
use workloads::{Work, Workload};

const ROUNDS: usize = 9;
const SIDE: usize = 768;

/// A large square product by faer on each of two tasks: the rate that arithmetic can reach.
macro_rules! product_limit {
    ($real:ty, $work:path) => {{
        let a = Mat::<$real>::from_fn(SIDE, SIDE, |i, j| ((i + j) % 7) as $real);
        Workload::new("", $work(4 * SIDE.pow(3)), move |job| {
            let product = |_| {
                let mut out = Mat::zeros(SIDE, SIDE);
                faer::linalg::matmul::matmul(&mut out, Accum::Replace, &a, &a, 1.0, Par::Seq);
                Ok(black_box(out))
            };
            job.map(0..2, product).unwrap();
        })
    }};
}

/// Billions of operations a second.
fn rate(workload: &Workload, pool: &Pool) -> f64 {
    let (Work::Double(count) | Work::Single(count)) = workload.work;
    let timed = |job: &Job| {
        let start = Instant::now();
        (workload.run)(job);
        Ok(start.elapsed().as_secs_f64())
    };
    count as f64 / pool.run(timed, |_| {}).unwrap() / 1e9
}

/// Median rates on one and two threads, of the kernel and then of its limit, in alternation.
fn rates(kernel: &Workload, limit: &Workload, pools: &[Pool; 2]) -> [f64; 4] {
    let cases = [(kernel, 0), (kernel, 1), (limit, 0), (limit, 1)];
    let rounds = [(); ROUNDS].map(|()| cases.map(|(workload, pool)| rate(workload, &pools[pool])));
    std::array::from_fn(|case| {
        let mut found = rounds.map(|round| round[case]);
        found.sort_by(f64::total_cmp);
        found[ROUNDS / 2]
    })
}

fn main() {
    let pools = [1, 2].map(|threads| Pool::take(threads).unwrap());
    let (double, single) = (product_limit!(f64, Work::Double), product_limit!(f32, Work::Single));
    println!("Instruction set: {}\n", instruction_set());
    println!("| kernel | one core | limit | share | second core | the limit's second core |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for kernel in workloads::all() {
        let (limit, unit) = match kernel.work {
            Work::Double(_) => (&double, "GFLOP/s"),
            Work::Single(_) => (&single, "GFLOP/s in float32"),
        };
        let [one, two, most, most_on_two] = rates(&kernel, limit, &pools);
        let (share, gain, best_gain) = (100.0 * one / most, two / one, most_on_two / most);
        let name = kernel.name;
        println!(
            "| {name} | {one:.0} | {most:.0} {unit} | {share:.0}% | {gain:.2}× | {best_gain:.2}× |"
        );
    }
}
