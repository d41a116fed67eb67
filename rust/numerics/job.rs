//! One call's handle on parallel work, interruption and progress.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::{Error, Result};

/// The values that a piece of work must read to be worth a thread.
pub const PIECE_VALUES: usize = 1 << 17;

/// Shared between a computation and the thread that waits for it.
///
/// All parallel work goes through here. Inside a [`super::Pool`] it spreads over that pool, and
/// elsewhere it runs on the calling thread, so rayon's global pool never starts. Work is cut by
/// its size alone, never by the thread count, so results do not depend on that count.
#[derive(Default)]
pub struct Job {
    interrupted: AtomicBool,
    steps: AtomicU64,
}

impl Job {
    /// Asks the computation to stop at its next [`Self::check`].
    pub fn interrupt(&self) {
        self.interrupted.store(true, Relaxed);
    }

    /// Fails once the job is interrupted. Long loops call it every few milliseconds.
    pub fn check(&self) -> Result<()> {
        if self.interrupted.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Counts one finished step (an epoch, a neuron) for the progress bar.
    pub fn advance(&self) {
        self.steps.fetch_add(1, Relaxed);
    }

    /// The steps finished so far.
    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// How many pieces of work may run at once: for estimates of memory, never for cutting work.
    pub fn threads(&self) -> usize {
        if in_pool() { rayon::current_num_threads() } else { 1 }
    }

    /// `work` on each item, in parallel, with the results in the items' order.
    pub fn map<I: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let items: Vec<I> = items.into_iter().collect();
        let checked = |item| self.check().and_then(|()| work(item));
        if items.len() > 1 && in_pool() {
            items.into_par_iter().with_max_len(1).map(checked).collect()
        } else {
            items.into_iter().map(checked).collect()
        }
    }

    /// `work` on pieces of `range` that are `size` long, merged pairwise in a fixed tree.
    pub fn reduce<R: Send>(
        &self,
        range: Range<usize>,
        size: usize,
        work: &(impl Fn(Range<usize>) -> Result<R> + Sync),
        merge: &(impl Fn(&mut R, R) + Sync),
    ) -> Result<R> {
        self.check()?;
        let pieces = range.len().div_ceil(size);
        if pieces <= 1 {
            return work(range);
        }
        let middle = range.start + pieces / 2 * size;
        let left = || self.reduce(range.start..middle, size, work, merge);
        let right = || self.reduce(middle..range.end, size, work, merge);
        let (left, right) = if in_pool() { rayon::join(left, right) } else { (left(), right()) };
        let mut merged = left?;
        self.check()?;
        merge(&mut merged, right?);
        Ok(merged)
    }
}

fn in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::Pool;

    fn harmonic_sum(job: &Job) -> Result<f64> {
        let sum = |terms: Range<usize>| Ok(terms.map(|term| 1.0 / term as f64).sum());
        job.reduce(1..100_000, 77, &sum, &|total: &mut f64, part| *total += part)
    }

    #[test]
    fn sums_do_not_depend_on_the_thread_count() {
        let serial = harmonic_sum(&Job::default()).unwrap();
        for threads in 1..=4 {
            let parallel = Pool::take(threads).unwrap().run(harmonic_sum, |_| {});
            assert_eq!(parallel.unwrap().to_bits(), serial.to_bits());
        }
    }

    #[test]
    fn the_waiting_thread_can_interrupt() {
        let endless = |job: &Job| std::iter::repeat(()).try_for_each(|()| job.check());
        let outcome = Pool::take(1).unwrap().run(endless, Job::interrupt);
        assert!(matches!(outcome, Err(Error::Interrupted)));
    }
}
