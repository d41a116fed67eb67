//! Gathers rows of a table into a panel.

use std::array::from_fn;

use ndarray::ArrayRef2;

use super::memory::prefetch;
use super::{Real, row, vectorized};

/// Shuffled rows are asked for this many rows ahead. Past their first values, the hardware
/// prefetcher has found them.
const ROWS_AHEAD: usize = 16;
const VALUES_AHEAD: usize = 128;

/// Transposes `rows` of a row-major `table` into `panel`, which has shape (columns, rows).
/// `columns` picks some of the table's columns; `None` takes them all.
pub fn load_rows<T: Real>(
    panel: &mut ArrayRef2<T>,
    table: &ArrayRef2<f64>,
    rows: impl ExactSizeIterator<Item = usize>,
    columns: Option<&[usize]>,
) {
    let width = columns.map_or(table.ncols(), <[usize]>::len);
    let sources: Vec<&[f64]> = rows.map(|index| row(table, index)).collect();
    assert_eq!(panel.dim(), (width, sources.len()));
    assert!(sources.len() <= 1 || width == 0 || panel.strides()[1] == 1);
    let (corner, stride) = (panel.as_mut_ptr(), panel.strides()[0]);
    // Eight rows at a time make each store a whole vector.
    let (eights, rest) = sources.as_chunks::<8>();
    vectorized(
        #[inline(always)]
        |_has_vectors| {
            for (start, eight) in (0..).step_by(8).zip(eights) {
                for later in sources.iter().skip(start + ROWS_AHEAD).take(8) {
                    for value in (0..width.min(VALUES_AHEAD)).step_by(8) {
                        prefetch(later.as_ptr().wrapping_add(value));
                    }
                }
                let out = corner.wrapping_add(start);
                #[cfg(target_arch = "x86_64")]
                if _has_vectors && size_of::<T>() == 4 && columns.is_none() && width >= 8 {
                    // SAFETY: on x86-64 `vectorized` has vectors only with AVX2. T is `f32`, each
                    // source holds `width` values, and by the assertions the panel has room.
                    unsafe { x86::narrow_and_transpose(eight, width, out.cast(), stride) };
                    continue;
                }
                for j in 0..width {
                    let column = columns.map_or(j, |columns| columns[j]);
                    let values: [T; 8] = from_fn(|i| T::of(eight[i][column]));
                    // SAFETY: by the assertions, row j is contiguous and holds these eight values.
                    unsafe { out.offset(j as isize * stride).cast::<[T; 8]>().write(values) };
                }
            }
        },
    );
    for (index, source) in (8 * eights.len()..).zip(rest) {
        for (j, value) in panel.column_mut(index).into_iter().enumerate() {
            *value = T::of(source[columns.map_or(j, |columns| columns[j])]);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_op_in_unsafe_fn)]
mod x86 {
    use std::arch::x86_64::*;

    /// Writes the eight sources' value j, as `f32`, to `out + j·stride`.
    ///
    /// # Safety
    /// The processor must have AVX. Each source must hold `width` values, at least four, and eight
    /// values must be writable at each of those addresses.
    #[inline(always)]
    pub unsafe fn narrow_and_transpose(
        sources: &[&[f64]; 8],
        width: usize,
        out: *mut f32,
        stride: isize,
    ) {
        for start in (0..width).step_by(4) {
            // The last four columns may overlap the four before.
            let start = start.min(width - 4);
            // Each half of a register holds four values of one source, and is transposed by itself.
            let mut pairs = [_mm256_setzero_ps(); 4];
            for (i, pair) in pairs.iter_mut().enumerate() {
                let low = _mm256_cvtpd_ps(_mm256_loadu_pd(sources[i].as_ptr().add(start)));
                let high = _mm256_cvtpd_ps(_mm256_loadu_pd(sources[i + 4].as_ptr().add(start)));
                *pair = _mm256_set_m128(high, low);
            }
            let [a, b, c, d] = pairs;
            let (ab, cd) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
            let out = out.offset(start as isize * stride);
            _mm256_storeu_ps(out, _mm256_shuffle_ps(ab, cd, 0x44));
            _mm256_storeu_ps(out.offset(stride), _mm256_shuffle_ps(ab, cd, 0xee));
            let (ab, cd) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
            _mm256_storeu_ps(out.offset(2 * stride), _mm256_shuffle_ps(ab, cd, 0x44));
            _mm256_storeu_ps(out.offset(3 * stride), _mm256_shuffle_ps(ab, cd, 0xee));
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;

    use super::*;
    use crate::numerics::panel;
    use crate::numerics::testing::{on_every_instruction_set, random};

    #[test]
    fn a_panel_is_the_transpose_of_the_chosen_rows() {
        on_every_instruction_set(|| {
            for (width, count) in [(1, 9), (7, 8), (8, 16), (11, 43), (40, 5)] {
                let table = random(50, width, 0);
                let rows: Vec<usize> = (0..count).map(|i| 7 * i % 50).collect();
                let mut narrow = panel::<f32>(width, count);
                load_rows(&mut narrow, &table, rows.iter().copied(), None);
                assert_eq!(narrow, table.select(Axis(0), &rows).t().mapv(|value| value as f32));
            }
        });
    }
}
