//! Criterion's timings of the hot kernels, on one thread.
#![allow(missing_docs)]

mod workloads;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use netsieve::numerics::Job;
use workloads::Work;

fn kernels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernels");
    group.sample_size(10);
    for workload in workloads::all() {
        let (Work::Double(count) | Work::Single(count)) = workload.work;
        let (elements, bytes) = (count as u64, workload.bytes as u64);
        group.throughput(Throughput::ElementsAndBytes { elements, bytes });
        group.bench_function(workload.name, |timer| timer.iter(|| (workload.run)(&Job::default())));
    }
    group.finish();
}

criterion_group!(benches, kernels);
criterion_main!(benches);
