//! The stable form of the search's state: the basis and all the residuals, row by row.
//!
//! Gram products square the condition number, and modified Gram-Schmidt does not. It costs a copy
//! of Φ and a pass over it for each move. Leave-one-out and validation errors need its rows too.
//!
//! A vector is laid out as training rows, one ridge row for each slot of the subset, and
//! validation rows. The last follow every operation but count in no product.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2, ArrayViewMut2, Axis, s};

use super::source::Rows;
use crate::Result;
use crate::numerics::{
    Job, PIECE_VALUES, add_scaled, dot, ensure_memory, panel, row, row_mut, vectorized,
};

pub(super) struct Explicit {
    /// (columns + outputs, length): what the basis leaves of each column and each target.
    pub residuals: Array2<f64>,
    /// (capacity, length): the orthonormal basis Q.
    pub basis: Array2<f64>,
    /// (training rows): the diagonal of the hat matrix.
    pub leverage: Vec<f64>,
    /// The training and ridge rows.
    pub counted: usize,
}

/// What a pass over the residuals measures.
pub(super) struct Measures<'a> {
    /// (columns + outputs): squared norms.
    pub squares: &'a mut [f64],
    /// (outputs, columns): products with the targets' residuals.
    pub cross: &'a mut ArrayRef2<f64>,
}

impl Explicit {
    pub fn new(rows: Rows, capacity: usize) -> Result<Self> {
        let length = rows.values.ncols();
        ensure_memory(2.0 * capacity as f64 * length as f64, "use fewer rows or neurons")?;
        let (counted, basis) = (rows.leverage.len() + capacity, panel(capacity, length));
        Ok(Self { residuals: rows.values, basis, leverage: rows.leverage, counted })
    }

    pub fn validation(&self) -> Range<usize> {
        self.counted..self.residuals.ncols()
    }

    /// Makes the residual of `column` the basis vector `level`, and takes that out of all the
    /// residuals. `coordinates` receives how much of it each held.
    pub fn add(
        &mut self,
        (column, slot, level): (usize, usize, usize),
        ridge: f64,
        coordinates: &mut [f64],
        measures: Measures,
        job: &Job,
    ) -> Result<()> {
        let counted = self.counted;
        self.residuals[[column, self.leverage.len() + slot]] = ridge.sqrt();
        let (earlier, mut rest) = self.basis.view_mut().split_at(Axis(0), level);
        let vector = row_mut(&mut rest, 0);
        vector.copy_from_slice(row(&self.residuals, column));
        vectorized(
            #[inline(always)]
            |_| {
                // A small residual has lost its orthogonality to rounding.
                for index in 0..level {
                    take_out(vector, row(&earlier, index), counted);
                }
                let norm = dot(&vector[..counted], &vector[..counted]).sqrt().max(1e-300);
                vector.iter_mut().for_each(|value| *value /= norm);
            },
        );
        self.sweep(level, None, coordinates, measures, job)
    }

    /// Gives the basis vector `level` back to the residuals, and frees the ridge row of `slot`.
    pub fn remove(
        &mut self,
        (slot, level): (usize, usize),
        coordinates: &mut [f64],
        measures: Measures,
        job: &Job,
    ) -> Result<()> {
        let freed = self.leverage.len() + slot;
        self.basis.column_mut(freed).fill(0.0);
        self.sweep(level, Some(freed), coordinates, measures, job)
    }

    /// One pass that updates and measures each residual while it is in the cache.
    fn sweep(
        &mut self,
        level: usize,
        freed: Option<usize>,
        coordinates: &mut [f64],
        Measures { squares, cross }: Measures,
        job: &Job,
    ) -> Result<()> {
        let (vector, counted, columns) = (row(&self.basis, level), self.counted, cross.ncols());
        let sign = if freed.is_some() { -1.0 } else { 1.0 };
        self.leverage.iter_mut().zip(vector).for_each(|(h, q)| *h += sign * q * q);
        let update = |mut band: ArrayViewMut2<f64>,
                      (coordinates, squares): (&mut [f64], &mut [f64]),
                      targets: &ArrayRef2<f64>,
                      mut cross: ArrayViewMut2<f64>| {
            vectorized(
                #[inline(always)]
                |_| {
                    for index in 0..band.nrows() {
                        let residual = row_mut(&mut band, index);
                        if let Some(freed) = freed {
                            add_scaled(residual, coordinates[index], vector);
                            residual[freed] = 0.0;
                        } else {
                            coordinates[index] = take_out(residual, vector, counted);
                        }
                        let residual = &residual[..counted];
                        squares[index] = dot(residual, residual);
                        for output in 0..targets.nrows() {
                            cross[[output, index]] = dot(residual, row(targets, output));
                        }
                    }
                },
            );
        };
        let (mut candidates, mut targets) = self.residuals.view_mut().split_at(Axis(0), columns);
        let (coordinates, target_coordinates) = coordinates.split_at_mut(columns);
        let (squares, errors) = squares.split_at_mut(columns);
        let mut none = Array2::zeros((0, 0));
        update(targets.view_mut(), (target_coordinates, errors), &none.clone(), none.view_mut());
        let (targets, height) = (targets.slice(s![.., ..counted]), PIECE_VALUES.div_ceil(counted));
        let bands = candidates
            .axis_chunks_iter_mut(Axis(0), height)
            .zip(coordinates.chunks_mut(height).zip(squares.chunks_mut(height)))
            .zip(cross.axis_chunks_iter_mut(Axis(1), height));
        job.map(bands, |((band, sums), cross)| {
            update(band, sums, &targets, cross);
            Ok(())
        })?;
        Ok(())
    }
}

/// Subtracts from `values` its part along the unit `vector`, and returns that coordinate.
#[inline(always)]
fn take_out(values: &mut [f64], vector: &[f64], counted: usize) -> f64 {
    let coordinate = dot(&values[..counted], &vector[..counted]);
    add_scaled(values, -coordinate, vector);
    coordinate
}
