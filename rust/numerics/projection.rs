//! One pass over a design matrix that is too large for the cache: a few probes times all of it.
//!
//! The general products wait for memory and then compute. These ask for the next values while they
//! work on the present ones, so six probes cost little more than reading the matrix.

use std::array::from_fn;

use ndarray::{Array2, ArrayRef2, Axis, s};

use super::{
    Job, PIECE_VALUES, add_scaled, blocks, dot, instruction_set, panel, row, row_mut, vectorized,
};
use crate::Result;

/// The probes of one pass.
pub const PROBES: usize = 6;
/// The rows of a row-major matrix that are read side by side, and how far ahead in each.
const STREAMS: usize = 32;
const AHEAD: usize = 96;

/// `probes · values`, for ([`PROBES`], rows) probes and row-major or column-major values.
/// Going `backwards` on every other pass finds the end of the last one still in the cache.
pub fn project(
    probes: &ArrayRef2<f64>,
    values: &ArrayRef2<f64>,
    backwards: bool,
    job: &Job,
) -> Result<Array2<f64>> {
    assert_eq!(probes.dim(), (PROBES, values.nrows()));
    let mut out = panel(PROBES, values.ncols());
    // A tile's sums must fit the registers: AVX-512 has 32 of 8 values, and the others fewer.
    let wide = instruction_set() == "avx512";
    if values.strides()[1] == 1 {
        let kernel = if wide { add_rows::<8, 4> } else { add_rows::<4, 2> };
        for rows in blocks(0..values.nrows(), STREAMS) {
            job.check()?;
            kernel(&mut out, &probes.slice(s![.., rows.clone()]), &values.slice(s![rows, ..]));
        }
    } else {
        let kernel = if wide { dot_columns::<8, 4> } else { dot_columns::<4, 2> };
        let width = (4 * PIECE_VALUES).div_ceil(values.nrows()).next_multiple_of(8);
        let bands = out.axis_chunks_iter_mut(Axis(1), width);
        let mut bands: Vec<_> = bands.zip(values.axis_chunks_iter(Axis(1), width)).collect();
        if backwards {
            bands.reverse();
        }
        job.map(bands, |(mut out, values)| {
            kernel(&mut out, probes, &values.t());
            Ok(())
        })?;
    }
    Ok(out)
}

/// `out += probes · rows`, in tiles that are `N` registers of `L` values wide.
fn add_rows<const L: usize, const N: usize>(
    out: &mut ArrayRef2<f64>,
    probes: &ArrayRef2<f64>,
    rows: &ArrayRef2<f64>,
) {
    let lines: Vec<(&[f64], [f64; PROBES])> =
        (0..rows.nrows()).map(|i| (row(rows, i), from_fn(|p| probes[[p, i]]))).collect();
    let whole = rows.ncols() - rows.ncols() % (L * N);
    let mut out = out.rows_mut().into_iter().map(|line| line.into_slice().expect("a panel"));
    let mut out: [&mut [f64]; PROBES] = from_fn(|_| out.next().expect("a row for each probe"));
    vectorized(
        #[inline(always)]
        |fused| {
            for start in (0..whole).step_by(L * N) {
                let mut sums = [[[0.0; L]; N]; PROBES];
                for (line, factors) in &lines {
                    let tile = line[start..][..L * N].as_chunks::<L>().0;
                    for n in 0..N {
                        prefetch(tile[n].as_ptr().wrapping_add(AHEAD));
                        for p in 0..PROBES {
                            multiply_add(&mut sums[p][n], [factors[p]; L], tile[n], fused);
                        }
                    }
                }
                // Only constant indices let the sums stay in registers.
                for p in 0..PROBES {
                    let out = out[p][start..][..L * N].as_chunks_mut::<L>().0;
                    for n in 0..N {
                        multiply_add(&mut out[n], [1.0; L], sums[p][n], fused);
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

/// `out = probes · columnsᵀ`, for `N` columns at a time and registers of `L` values.
fn dot_columns<const L: usize, const N: usize>(
    out: &mut ArrayRef2<f64>,
    probes: &ArrayRef2<f64>,
    columns: &ArrayRef2<f64>,
) {
    let (steps, next_tile) = (probes.ncols() / L, N as isize * columns.strides()[0]);
    let probes: [_; PROBES] = from_fn(|p| row(probes, p).as_chunks::<L>());
    for tile in blocks(0..columns.nrows(), N) {
        // A short tile repeats its last column.
        let lines: [_; N] =
            from_fn(|n| row(columns, (tile.start + n).min(tile.end - 1)).as_chunks::<L>());
        let sums = vectorized(
            #[inline(always)]
            |fused| {
                let left: [&[[f64; L]]; PROBES] = from_fn(|p| &probes[p].0[..steps]);
                let right: [&[[f64; L]]; N] = from_fn(|n| &lines[n].0[..steps]);
                let mut sums = [[[0.0; L]; N]; PROBES];
                for step in 0..steps {
                    for n in 0..N {
                        prefetch(right[n][step].as_ptr().wrapping_offset(next_tile));
                        for p in 0..PROBES {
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

#[inline(always)]
fn multiply_add<const L: usize>(sums: &mut [f64; L], a: [f64; L], b: [f64; L], fused: bool) {
    for lane in 0..L {
        let (a, b, sum) = (a[lane], b[lane], sums[lane]);
        sums[lane] = if fused { a.mul_add(b, sum) } else { a * b + sum };
    }
}

#[inline(always)]
fn prefetch(_address: *const f64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and is allowed for any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
