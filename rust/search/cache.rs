//! Gram rows, kept because each costs a pass over the whole design matrix.

use std::sync::Mutex;

use ndarray::{Array2, Axis, s};
use rand::{RngExt, SeedableRng};

use super::entries::Entries;
use super::source::Columns;
use crate::Result;
use crate::numerics::{
    Job, Start, add_products, argmin, combine, ensure_memory, panel, row, row_mut,
};

/// The cache starts afresh when it holds this many values.
const MOST_VALUES: usize = 1 << 25;
/// A column joins the sketch unless the sketch explains all but this share of its squared norm.
const LEAST_PIVOT: f64 = 1e-5;
/// The columns of the sketch in one piece of parallel work.
const BAND: usize = 480;

pub(super) struct Cache {
    rows: Vec<Option<Vec<f64>>>,
    /// The columns whose rows are held, in the order in which they came.
    pub held: Vec<usize>,
    /// (the source's sketch rank, columns), of which the first `rank` rows are filled: B with
    /// `BᵀB ≈ ΦᵀΦ`. A forecast reads all of it at each step, and needs few digits.
    sketch: Array2<f32>,
    rank: usize,
    /// (columns): what the sketch leaves of each squared norm.
    unexplained: Vec<f64>,
    pub entries: Mutex<Entries>,
}

impl Cache {
    pub fn new(source: &dyn Columns) -> Result<Self> {
        let (columns, most) = (source.summary().squares.len(), source.sketch_rank());
        ensure_memory(most as f64 * columns as f64, "use fewer candidates")?;
        Ok(Self {
            rows: vec![None; columns],
            held: Vec::new(),
            sketch: panel(most, columns),
            rank: 0,
            unexplained: source.summary().squares.to_vec(),
            entries: Mutex::default(),
        })
    }

    pub fn get(&self, column: usize) -> Option<&[f64]> {
        self.rows[column].as_deref()
    }

    /// The sketch's.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Adds columns whose rows are missing to `wanted`, up to `batch` in all. Those of least score
    /// are much alike, and teach a sketch little. So while it has room they are drawn by what it
    /// leaves of them, as in a randomly pivoted Cholesky factorisation.
    pub fn fill(&self, wanted: &mut Vec<usize>, scores: &[f64], batch: usize) {
        if wanted.len() >= batch {
            return;
        }
        let mut scores = scores.to_vec();
        if self.rank < self.sketch.nrows() {
            let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(self.held.len() as u64);
            for (score, left) in scores.iter_mut().zip(&self.unexplained) {
                *score = rng.random::<f64>() / left.max(0.0);
            }
        }
        self.held.iter().chain(&*wanted).for_each(|&j| scores[j] = f64::NAN);
        while wanted.len() < batch {
            let Some(next) = argmin(&scores) else { break };
            scores[next] = f64::NAN;
            wanted.push(next);
        }
    }

    /// The Nyström approximation of a row, from the first rows that were fetched.
    pub fn sketched(&self, column: usize, job: &Job) -> Result<Vec<f64>> {
        let mut gram = vec![0.0; self.rows.len()];
        add_products(&mut gram, 1.0, &self.sketch.slice(s![..self.rank, ..]), column, job)?;
        Ok(gram.into_iter().map(f64::from).collect())
    }

    /// Gets the rows of these columns in one pass.
    pub fn fetch(&mut self, source: &dyn Columns, columns: &[usize], job: &Job) -> Result<()> {
        if self.held.len() * self.rows.len() > MOST_VALUES {
            self.rows.fill(None);
            self.held.clear();
        }
        ensure_memory((8 * columns.len() * self.rows.len()) as f64, "use fewer candidates")?;
        let fetched = source.gram_rows(columns, job)?;
        for (index, &column) in columns.iter().enumerate() {
            self.rows[column] = Some(row(&fetched, index).to_vec());
        }
        self.held.extend(columns);
        if self.rank < self.sketch.nrows() {
            self.extend_sketch(columns, &fetched, job)?;
        }
        Ok(())
    }

    /// Steps of a Cholesky factorisation. They share one pass over the earlier rows of the sketch.
    fn extend_sketch(&mut self, columns: &[usize], gram: &Array2<f64>, job: &Job) -> Result<()> {
        let (start, earlier) = (self.rank, self.sketch.slice(s![..self.rank, ..]));
        let (along, mut known) =
            (earlier.select(Axis(1), columns), panel(columns.len(), gram.ncols()));
        let bands =
            known.axis_chunks_iter_mut(Axis(1), BAND).zip(earlier.axis_chunks_iter(Axis(1), BAND));
        job.map(bands, |(mut known, earlier)| {
            combine(&mut known, Start::Zero, &along.t(), &earlier);
            Ok(())
        })?;
        for (index, &column) in columns.iter().enumerate() {
            let (known, gram) = (row_mut(&mut known, index), row(gram, index));
            add_products(known, 1.0, &self.sketch.slice(s![start..self.rank, ..]), column, job)?;
            let pivot = gram[column] - f64::from(known[column]);
            if pivot > LEAST_PIVOT * gram[column].abs() && self.rank < self.sketch.nrows() {
                let (share, next) = (pivot.sqrt().recip(), row_mut(&mut self.sketch, self.rank));
                for ((next, value), &known) in next.iter_mut().zip(gram).zip(&*known) {
                    *next = (share * (value - f64::from(known))) as f32;
                }
                let added = self.unexplained.iter_mut().zip(&*next);
                added.for_each(|(left, &b)| *left -= f64::from(b) * f64::from(b));
                self.rank += 1;
            }
        }
        Ok(())
    }
}
