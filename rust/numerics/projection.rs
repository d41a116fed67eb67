//! One pass over a design matrix that is too large for the cache: a few probes times all of it.
//!
//! The general products wait for memory and then compute. These ask for the next values while they
//! work on the present ones, so the probes cost little more than reading the matrix.

use std::array::from_fn;

use ndarray::{Array2, ArrayRef2, Axis, s};
use pulp::{Simd, WithSimd};

use super::memory::prefetch;
use super::simd::arch;
use super::{
    Job, PIECE_VALUES, add_scaled, blocks, dot, instruction_set, panel, row, row_mut, vectorized,
};
use crate::Result;

/// The probes of one pass: as many as cost nothing beside reading the matrix from the cache, or
/// from main memory.
pub const FEW_PROBES: usize = 6;
/// See [`FEW_PROBES`].
pub const MANY_PROBES: usize = 24;
/// The rows of a row-major matrix that are read side by side, and how far ahead in each.
const STREAMS: usize = 32;
const AHEAD: usize = 96;
/// The rows of a column-major matrix in one sweep, whose many probes fit the second-level cache.
const DEPTH: usize = 1024;

/// `probes · values`, for (few or many, rows) probes and row-major or column-major values.
/// Going `backwards` on every other pass finds the end of the last one still in the cache.
pub fn project(
    probes: &ArrayRef2<f64>,
    values: &ArrayRef2<f64>,
    backwards: bool,
    job: &Job,
) -> Result<Array2<f64>> {
    let is_many = probes.nrows() == MANY_PROBES;
    assert!((is_many || probes.nrows() == FEW_PROBES) && probes.ncols() == values.nrows());
    let mut out = panel(probes.nrows(), values.ncols());
    // A tile's sums must fit the registers: AVX-512 has 32 of 8 values, and the others fewer.
    let wide = instruction_set() == "avx512";
    if values.strides()[1] == 1 {
        let kernel = match (wide, is_many) {
            (true, true) => add_rows::<8, 4, MANY_PROBES>,
            (true, false) => add_rows::<8, 4, FEW_PROBES>,
            (false, true) => add_rows::<4, 2, MANY_PROBES>,
            (false, false) => add_rows::<4, 2, FEW_PROBES>,
        };
        for rows in blocks(0..values.nrows(), STREAMS) {
            job.check()?;
            kernel(&mut out, &probes.slice(s![.., rows.clone()]), &values.slice(s![rows, ..]));
        }
    } else {
        let kernel = if wide { dot_columns::<8, 4> } else { dot_columns::<4, 2> };
        let width = (4 * PIECE_VALUES).div_ceil(values.nrows()).next_multiple_of(12);
        let mut by_row = panel(if is_many { values.nrows() } else { 0 }, MANY_PROBES);
        if is_many {
            by_row.assign(&probes.t());
        }
        let bands = out.axis_chunks_iter_mut(Axis(1), width);
        let mut bands: Vec<_> = bands.zip(values.axis_chunks_iter(Axis(1), width)).collect();
        if backwards {
            bands.reverse();
        }
        job.map(bands, |(mut out, values)| {
            if is_many {
                for rows in blocks(0..values.nrows(), DEPTH) {
                    arch().dispatch(ManyProbes {
                        out: &mut out,
                        probes: &by_row.slice(s![rows.clone(), ..]),
                        columns: &values.slice(s![rows, ..]).t(),
                    });
                }
            } else {
                kernel(&mut out, probes, &values.t());
            }
            Ok(())
        })?;
    }
    Ok(out)
}

/// `out += probes · rows`, for `P` probes, in tiles that are `N` registers of `L` values wide.
fn add_rows<const L: usize, const N: usize, const P: usize>(
    out: &mut ArrayRef2<f64>,
    probes: &ArrayRef2<f64>,
    rows: &ArrayRef2<f64>,
) {
    let lines: Vec<(&[f64], [f64; P])> =
        (0..rows.nrows()).map(|i| (row(rows, i), from_fn(|p| probes[[p, i]]))).collect();
    let whole = rows.ncols() - rows.ncols() % (L * N);
    let mut out = out.rows_mut().into_iter().map(|line| line.into_slice().expect("a panel"));
    let mut out: [&mut [f64]; P] = from_fn(|_| out.next().expect("a row for each probe"));
    vectorized(
        #[inline(always)]
        |fused| {
            for start in (0..whole).step_by(L * N) {
                for (group, out) in out.as_chunks_mut::<FEW_PROBES>().0.iter_mut().enumerate() {
                    let mut sums = [[[0.0; L]; N]; FEW_PROBES];
                    for (line, factors) in &lines {
                        let tile = line[start..][..L * N].as_chunks::<L>().0;
                        let factors = &factors.as_chunks::<FEW_PROBES>().0[group];
                        // The groups of probes take turns, which keeps memory busy all the time.
                        for n in (group..N).step_by(P / FEW_PROBES) {
                            prefetch(tile.as_ptr().cast::<f64>().wrapping_add(n * L + AHEAD));
                        }
                        for n in 0..N {
                            for p in 0..FEW_PROBES {
                                multiply_add(&mut sums[p][n], [factors[p]; L], tile[n], fused);
                            }
                        }
                    }
                    // Only constant indices let the sums stay in registers.
                    for p in 0..FEW_PROBES {
                        let out = out[p][start..][..L * N].as_chunks_mut::<L>().0;
                        for n in 0..N {
                            multiply_add(&mut out[n], [1.0; L], sums[p][n], fused);
                        }
                    }
                }
            }
            for (line, factors) in &lines {
                for (out, &factor) in out.iter_mut().zip(factors) {
                    add_scaled(&mut out[whole..], factor, &line[whole..]);
                }
            }
        },
    );
}

/// `out = probes · columnsᵀ`, for few probes, `N` columns at a time and registers of `L` values.
fn dot_columns<const L: usize, const N: usize>(
    out: &mut ArrayRef2<f64>,
    probes: &ArrayRef2<f64>,
    columns: &ArrayRef2<f64>,
) {
    let (steps, next_tile) = (probes.ncols() / L, N as isize * columns.strides()[0]);
    let probes: [_; FEW_PROBES] = from_fn(|p| row(probes, p).as_chunks::<L>());
    for tile in blocks(0..columns.nrows(), N) {
        // A short tile repeats its last column.
        let lines: [_; N] =
            from_fn(|n| row(columns, (tile.start + n).min(tile.end - 1)).as_chunks::<L>());
        let sums = vectorized(
            #[inline(always)]
            |fused| {
                let left: [&[[f64; L]]; FEW_PROBES] = from_fn(|p| &probes[p].0[..steps]);
                let right: [&[[f64; L]]; N] = from_fn(|n| &lines[n].0[..steps]);
                let mut sums = [[[0.0; L]; N]; FEW_PROBES];
                for step in 0..steps {
                    for n in 0..N {
                        prefetch(right[n][step].as_ptr().wrapping_offset(next_tile));
                        for p in 0..FEW_PROBES {
                            multiply_add(&mut sums[p][n], left[p][step], right[n][step], fused);
                        }
                    }
                }
                sums
            },
        );
        for (p, sums) in sums.iter().enumerate() {
            for (n, out) in row_mut(out, p)[tile.clone()].iter_mut().enumerate() {
                *out = sums[n].iter().sum::<f64>() + dot(probes[p].1, lines[n].1);
            }
        }
    }
}

/// `out += (columns · probes)ᵀ`, for (rows, many) probes. Vectors run along the probes, so each value
/// of the matrix is loaded once, and no lanes are summed.
struct ManyProbes<'a> {
    out: &'a mut ArrayRef2<f64>,
    probes: &'a ArrayRef2<f64>,
    columns: &'a ArrayRef2<f64>,
}

impl WithSimd for ManyProbes<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // Three registers of probes and twelve of sums would leave AVX2 none for the operands.
        if S::F64_LANES == 8 { self.run::<S, 6, 3>(simd) } else { self.run::<S, 6, 2>(simd) }
    }
}

impl ManyProbes<'_> {
    /// In tiles of `N` columns by `R` registers of probes.
    #[inline(always)]
    fn run<S: Simd, const N: usize, const R: usize>(self, simd: S) {
        let (length, groups) = (self.columns.ncols(), MANY_PROBES / (R * S::F64_LANES));
        let probes = S::as_simd_f64s(self.probes.as_slice().expect("no gaps")).0.as_chunks::<R>().0;
        let next_tile = N as isize * self.columns.strides()[0];
        for tile in blocks(0..self.columns.nrows(), N) {
            // A short tile repeats its last column.
            let mut lines: [&[f64]; N] = [&[]; N];
            for (n, line) in lines.iter_mut().enumerate() {
                *line = &row(self.columns, (tile.start + n).min(tile.end - 1))[..length];
            }
            for group in 0..groups {
                let mut sums = [[simd.splat_f64s(0.0); R]; N];
                // A cache line of each column at a time, in a loop of fixed length that unrolls.
                for (step, probes) in probes.chunks_exact(8 * groups).enumerate() {
                    let mut values = [&[0.0; 8]; N];
                    for (values, line) in values.iter_mut().zip(lines) {
                        *values = &line.as_chunks::<8>().0[step];
                    }
                    // The groups take turns, which keeps memory busy all the time.
                    for line in &lines[group * (N / groups)..][..N / groups] {
                        prefetch(line.as_ptr().wrapping_add(8 * step).wrapping_offset(next_tile));
                    }
                    for i in 0..8 {
                        for (sums, values) in sums.iter_mut().zip(values) {
                            add_multiple(simd, sums, values[i], probes[i * groups + group]);
                        }
                    }
                }
                for i in length - length % 8..length {
                    for (sums, line) in sums.iter_mut().zip(lines) {
                        add_multiple(simd, sums, line[i], probes[i * groups + group]);
                    }
                }
                let mut found = [[0.0; MANY_PROBES]; N];
                for (found, sums) in found.iter_mut().zip(sums) {
                    S::as_mut_simd_f64s(found).0[..R].copy_from_slice(&sums);
                }
                for (column, found) in tile.clone().zip(&found) {
                    for (p, &sum) in found[..R * S::F64_LANES].iter().enumerate() {
                        self.out[[R * S::F64_LANES * group + p, column]] += sum;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_multiple<S: Simd, const R: usize>(
    simd: S,
    sums: &mut [S::f64s; R],
    factor: f64,
    values: [S::f64s; R],
) {
    let factor = simd.splat_f64s(factor);
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum = simd.mul_add_e_f64s(factor, value, *sum);
    }
}

#[inline(always)]
fn multiply_add<const L: usize>(sums: &mut [f64; L], a: [f64; L], b: [f64; L], fused: bool) {
    for lane in 0..L {
        let (a, b, sum) = (a[lane], b[lane], sums[lane]);
        sums[lane] = if fused { a.mul_add(b, sum) } else { a * b + sum };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::testing::{assert_close, on_every_instruction_set, random};

    #[test]
    fn few_and_many_probes_match_a_plain_product_in_either_order() {
        on_every_instruction_set(|| {
            for (rows, columns) in [(1, 2), (37, 5), (70, 77), (DEPTH + 11, 9)] {
                for values in [random(rows, columns, 0), random(columns, rows, 0).reversed_axes()] {
                    for probes in [random(FEW_PROBES, rows, 1), random(MANY_PROBES, rows, 1)] {
                        let found = project(&probes, &values, true, &Job::default()).unwrap();
                        assert_close(&found, &probes.dot(&values), 1e-12);
                    }
                }
            }
        });
    }
}
