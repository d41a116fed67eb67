//! Runs a computation without the GIL, while the calling thread watches for Ctrl-C.

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::numerics::{Job, Pool};
use crate::{Error, Result};

/// Below this many multiplications, waking a pool costs more than it saves.
const LEAST_PARALLEL_OPERATIONS: usize = 2_000_000;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) | Error::Numerical(_) => PyValueError::new_err(error.to_string()),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// Python's `Runtime`: the thread count, and a function that is told how many more steps are done.
#[derive(FromPyObject)]
pub struct Runtime(usize, Option<Py<PyAny>>);

impl Runtime {
    /// Runs `work` on a pool of our own. A signal handler's exception stops it and is raised.
    pub fn run<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Job) -> Result<R> + Send,
    ) -> PyResult<R> {
        let pool = Pool::take(self.0.max(1))?;
        let (mut raised, mut reported) = (None, 0);
        let outcome = py.detach(|| {
            let counted = |job: &Job| work(job).map(|value| (value, job.steps()));
            pool.run(counted, |job| {
                // There is nothing to attach to while the interpreter shuts down.
                let polled = Python::try_attach(|py| self.poll(py, job.steps(), &mut reported));
                if let Some(Err(error)) = polled {
                    raised.get_or_insert(error);
                    job.interrupt();
                }
            })
        });
        if let (Err(error @ Error::OutOfMemory { .. }), threads @ 2..) = (&outcome, self.0) {
            // The pool is dropped, since idle threads would hold on to their stacks.
            let remedy =
                format!("or lower n_jobs, since each of the {threads} threads takes memory");
            return Err(PyMemoryError::new_err(format!("{error}, {remedy}")));
        }
        pool.give_back();
        if let Some(error) = raised {
            return Err(error);
        }
        let (value, steps) = outcome?;
        self.poll(py, steps, &mut reported)?;
        Ok(value)
    }

    /// As [`Self::run`], but work of few `operations` stays on the calling thread.
    pub fn run_sized<R: Send>(
        &self,
        py: Python,
        operations: usize,
        work: impl FnOnce(&Job) -> Result<R> + Send,
    ) -> PyResult<R> {
        if operations < LEAST_PARALLEL_OPERATIONS {
            return Ok(py.detach(|| work(&Job::default()))?);
        }
        self.run(py, work)
    }

    fn poll(&self, py: Python, steps: u64, reported: &mut u64) -> PyResult<()> {
        py.check_signals()?;
        if let Some(advance) = self.1.as_ref().filter(|_| steps > *reported) {
            advance.call1(py, (steps - std::mem::replace(reported, steps),))?;
        }
        Ok(())
    }
}
