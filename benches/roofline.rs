//! Each hot kernel's share of what the machine allows: the time that its operations or its bytes
//! need at the measured peak, whichever is longer, over the time that it takes.
#![allow(missing_docs)]

mod workloads;

use std::hint::black_box;
use std::time::Instant;

use netsieve::numerics::{Job, Pool, Real, instruction_set, vectorized};
use workloads::{Work, Workload};

const ROUNDS: usize = 5;
const STEPS: usize = 1 << 21;
/// Four times a large last-level cache.
const STREAMED_BYTES: usize = 1 << 28;

/// Multiply-adds on `N` values that stay in twelve registers, on each of two tasks.
fn arithmetic<T: Real, const N: usize>(work: fn(usize) -> Work) -> Workload {
    Workload::new("", work(4 * N * STEPS), |job| {
        let chains = |_| {
            let (start, half) = black_box(([T::one(); N], T::of(0.5)));
            Ok(black_box(vectorized(
                #[inline(always)]
                move |fused| {
                    let mut sums = start;
                    for _ in 0..STEPS {
                        for sum in &mut sums {
                            *sum = if fused { sum.mul_add(half, half) } else { *sum * half + half };
                        }
                    }
                    sums
                },
            )))
        };
        job.map(0..2, chains).unwrap();
    })
}

/// Reads four streams at once, which is what it takes to keep memory busy.
fn reading() -> Workload {
    let words = vec![1u64; STREAMED_BYTES / 8];
    let read = move |job: &Job| {
        let sum = |half: &[u64]| {
            let [a, b, c, d] =
                [0, 1, 2, 3].map(|at| &half[at * half.len() / 4..][..half.len() / 4]);
            let total = vectorized(
                #[inline(always)]
                |_| {
                    let mut total = 0;
                    for ((a, b), (c, d)) in a.iter().zip(b).zip(c.iter().zip(d)) {
                        total ^= a ^ b ^ c ^ d;
                    }
                    total
                },
            );
            Ok(black_box(total))
        };
        job.map(words.chunks(words.len() / 2), sum).unwrap();
    };
    Workload::new("", Work::Double(0), read).reading(STREAMED_BYTES)
}

/// The least of some rounds, on one thread and on two.
fn seconds(workload: &Workload, pools: &[Pool; 2]) -> [f64; 2] {
    let timed = |job: &Job| {
        let start = Instant::now();
        (workload.run)(job);
        Ok(start.elapsed().as_secs_f64())
    };
    let least = |pool: &Pool| {
        (0..ROUNDS).map(|_| pool.run(timed, |_| {}).unwrap()).fold(f64::INFINITY, f64::min)
    };
    pools.each_ref().map(least)
}

fn operations(workload: &Workload) -> f64 {
    let (Work::Double(count) | Work::Single(count)) = workload.work;
    count as f64
}

fn main() {
    let pools = [1, 2].map(|threads| Pool::take(threads).unwrap());
    let limits = match instruction_set() {
        "avx512" => [arithmetic::<f64, 96>(Work::Double), arithmetic::<f32, 192>(Work::Single)],
        "avx2" => [arithmetic::<f64, 48>(Work::Double), arithmetic::<f32, 96>(Work::Single)],
        _ => [arithmetic::<f64, 24>(Work::Double), arithmetic::<f32, 48>(Work::Single)],
    };
    let [double, single] =
        limits.map(|own| seconds(&own, &pools).map(|time| operations(&own) / time));
    let bandwidth = seconds(&reading(), &pools).map(|time| STREAMED_BYTES as f64 / time);
    println!("With {}, on one core and on two:", instruction_set());
    for (name, [one, two]) in
        [("GFLOP/s in float64", double), ("GFLOP/s in float32", single), ("GB/s", bandwidth)]
    {
        println!("{:.0} and {:.0} {name}", one / 1e9, two / 1e9);
    }
    println!("\n| kernel | GFLOP | MB | bound by | share on one core | on two |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for kernel in workloads::all() {
        let (peak, kind) = match kernel.work {
            Work::Double(_) => (double, "float64"),
            Work::Single(_) => (single, "float32"),
        };
        let (count, bytes, taken) =
            (operations(&kernel), kernel.bytes as f64, seconds(&kernel, &pools));
        let least = |cores: usize| (count / peak[cores], bytes / bandwidth[cores]);
        let [one, two] =
            [0, 1].map(|cores| 100.0 * least(cores).0.max(least(cores).1) / taken[cores]);
        let bound = if least(1).0 > least(1).1 { kind } else { "memory" };
        let (name, count, bytes) = (kernel.name, count / 1e9, bytes / 1e6);
        println!("| {name} | {count:.2} | {bytes:.0} | {bound} | {one:.0}% | {two:.0}% |");
    }
}
