//! Our own worker threads. rayon's global pool would hang in a forked child.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Job;
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(25);
const MOST_IDLE_POOLS: usize = 4;

/// The bindings lock this only while they hold the GIL, so a fork never finds it locked.
static IDLE: Mutex<Vec<Pool>> = Mutex::new(Vec::new());

/// Threads that serve one call at a time, so that no call waits behind another's work.
pub struct Pool {
    workers: ThreadPool,
    process: u32,
}

impl Pool {
    /// An idle pool of `threads` threads, or a new one.
    pub fn take(threads: usize) -> Result<Self> {
        let process = std::process::id();
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        // A parent's threads do not exist in its child, and dropping their pool would signal them.
        idle.extract_if(.., |pool| pool.process != process).for_each(std::mem::forget);
        let fits = |pool: &Self| pool.workers.current_num_threads() == threads;
        if let Some(index) = idle.iter().position(fits) {
            return Ok(idle.remove(index));
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads);
        match builder.thread_name(|index| format!("netsieve-{index}")).build() {
            Ok(workers) => Ok(Self { workers, process }),
            Err(cause) => Err(Error::Invalid(format!(
                "could not start {threads} threads ({cause}); lower n_jobs"
            ))),
        }
    }

    /// Keeps the pool for a later call.
    pub fn give_back(self) {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() == MOST_IDLE_POOLS {
            idle.remove(0);
        }
        idle.push(self);
    }

    /// Runs `work` on the pool, while this thread calls `poll` at short intervals.
    pub fn run<R: Send>(
        &self,
        work: impl FnOnce(&Job) -> Result<R> + Send,
        mut poll: impl FnMut(&Job),
    ) -> Result<R> {
        let job = &Job::default();
        let (sender, receiver) = mpsc::channel();
        self.workers.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(job))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(outcome) => return outcome,
                    Err(RecvTimeoutError::Timeout) => poll(job),
                    // The worker panicked, and the scope passes that on as it ends.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted),
                }
            }
        })
    }
}
