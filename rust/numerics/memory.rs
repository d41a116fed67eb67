//! Buffers: fallible ones for what grows with the request, aligned ones for panels.

use std::ops::Range;

use ndarray::{Array1, Array2, s};

use super::Real;
use crate::{Error, Result};

/// Table rows in a panel: a multiple of every kernel's tile, and no power of two, at which a
/// panel's variables would evict each other from the cache.
pub const BLOCK_ROWS: usize = 240;

const CACHE_LINE: usize = 64;

/// `range` cut into pieces of `size`, the last one shorter.
pub fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start.saturating_add(size)))
}

/// Fails unless `values` more `f64` can be reserved. A failed allocation would abort the
/// process, so a computation calls this with its working size before it starts.
pub fn ensure_memory(values: f64, remedy: &'static str) -> Result<()> {
    let mut probe = Vec::<f64>::new();
    let reserved = probe.try_reserve_exact(values as usize);
    // The optimiser may otherwise remove an allocation that is never used.
    std::hint::black_box(&mut probe);
    reserved.map_err(|_| Error::OutOfMemory { bytes: 8.0 * values, remedy })
}

/// The bytes that can still be used without swapping, within a container's limit too.
pub fn free_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    // A container's file cache gives way, so only what its processes hold counts.
    let allowed = system.cgroup_limits().map(|own| own.total_memory.saturating_sub(own.rss));
    system.available_memory().min(allowed.unwrap_or(u64::MAX))
}

/// A matrix of zeros, or an error that ends with `remedy`.
pub fn try_zeros(rows: usize, columns: usize, remedy: &'static str) -> Result<Array2<f64>> {
    ensure_memory(rows as f64 * columns as f64, remedy)?;
    Ok(Array2::zeros((rows, columns)))
}

/// A (variables, rows) matrix of zeros in which each variable starts on a cache line.
pub fn panel<T: Real>(variables: usize, rows: usize) -> Array2<T> {
    let line = CACHE_LINE / size_of::<T>();
    // An odd number of lines spreads the variables over all the cache's sets.
    let stride = (rows.div_ceil(line) | 1) * line;
    let buffer = Array1::<T>::zeros(variables * stride + line);
    let start = buffer.as_ptr().align_offset(CACHE_LINE).min(line);
    let aligned = buffer.slice_move(s![start..start + variables * stride]);
    let padded = aligned.into_shape_with_order((variables, stride));
    padded.expect("the length is the product").slice_move(s![.., ..rows])
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch(_address: *const f64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and is allowed for any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::row;

    #[test]
    fn an_impossible_request_is_an_error_that_gives_the_remedy() {
        let error = try_zeros(1 << 40, 1 << 40, "lower it").unwrap_err();
        assert!(error.to_string().ends_with("lower it"));
    }

    #[test]
    fn every_variable_of_a_panel_is_aligned() {
        let values = panel::<f32>(5, 37);
        assert!((0..5).all(|index| row(&values, index).as_ptr().align_offset(CACHE_LINE) == 0));
    }
}
