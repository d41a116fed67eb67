//! Products, least squares, SIMD transfer functions, and the thread pool. All unsafe code is here.
//!
//! Hot loops work on *panels*: (variables, rows) matrices that hold a cache-sized block of the
//! table transposed. Vectors then run along the table's rows, so they are full whatever the
//! number of inputs, units or outputs.

mod cholesky;
mod elementary;
mod job;
mod lanes;
mod least_squares;
mod memory;
mod narrow;
mod panel;
mod pool;
mod product;
mod projection;
mod ridge;
mod simd;
mod span;
mod special;
#[cfg(test)]
pub(crate) mod testing;
mod transpose;
mod vector;

pub use cholesky::{Cholesky, invert_in_place};
pub use job::{Job, PIECE_VALUES};
pub use least_squares::{LinearFit, NormalEquations, Targets};
pub use memory::{BLOCK_ROWS, blocks, ensure_memory, free_memory, panel, try_zeros};
pub use narrow::NarrowEquations;
pub use panel::{Start, combine, dots, dots_lower, mirror_lower};
pub use pool::Pool;
pub use product::{matmul, matmul_add, transpose_into};
pub use projection::{FEW_PROBES, MANY_PROBES, project};
pub use ridge::{Evidence, RidgeGrid, factor_with_ridge};
pub use simd::{Real, instruction_set, row, row_mut, vectorized};
pub use span::{orthonormal, residuals};
pub use special::{normal_distribution, sine, softplus};
pub use transpose::load_rows;
pub use vector::{add_products, add_scaled, argmin, dot, rotate};
