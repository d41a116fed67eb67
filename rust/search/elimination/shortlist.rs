//! The costs of a few groups in one reader, kept exact while some of them leave.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2, ArrayView2, Axis, s};

use super::{block_cost, factor};
use crate::Result;
use crate::numerics::{Job, matmul, matmul_add};

/// One reader's matrices at the columns of the listed groups, which stand in the list's order.
pub struct Listed {
    /// That block of P.
    pub inverse: Array2<f64>,
    /// That block of `W·Wᵀ`.
    pub squares: Array2<f64>,
    /// Each group's number of columns.
    pub widths: Vec<usize>,
}

/// Of the weights, only `S = W·Wᵀ` matters here. With `L·Lᵀ = Pᵍᵍ`, `U = L⁻¹·Pᵍᵀ` and
/// `T = L⁻¹·Sᵍᵀ − ½·L⁻¹·Sᵍᵍ·L⁻ᵀ·U`, removing g takes `UᵀU` from P and `UᵀT + TᵀU` from S. Each
/// group's own blocks follow at once, and its whole rows when it is chosen.
pub struct Shortlist {
    /// P and S as they were before any removal.
    inverse: Array2<f64>,
    squares: Array2<f64>,
    /// `None` for a group that has left.
    blocks: Vec<Option<Blocks>>,
    /// The rows of every U and T so far.
    u: Array2<f64>,
    t: Array2<f64>,
}

/// A group's place, and its present `Pᵍᵍ` and `Sᵍᵍ`.
struct Blocks {
    span: Range<usize>,
    inverse: Array2<f64>,
    squares: Array2<f64>,
}

impl Shortlist {
    pub fn new(Listed { inverse, squares, widths }: Listed) -> Self {
        let mut end = 0;
        let blocks = widths.iter().map(|width| {
            let span = end..end + width;
            end = span.end;
            let own = |all: &Array2<f64>| all.slice(s![span.clone(), span.clone()]).to_owned();
            Some(Blocks { inverse: own(&inverse), squares: own(&squares), span })
        });
        let (blocks, none) = (blocks.collect(), Array2::zeros((0, inverse.nrows())));
        Self { inverse, squares, blocks, u: none.clone(), t: none }
    }

    /// What the removal of the listed group would add to the error; infinite once it has left.
    pub fn cost(&self, index: usize, job: &Job) -> Result<f64> {
        let own = self.blocks[index].as_ref();
        own.map_or(Ok(f64::INFINITY), |own| block_cost(&own.inverse, &own.squares, job))
    }

    pub fn remove(&mut self, index: usize, job: &Job) -> Result<()> {
        let Blocks { span, inverse, mut squares } = self.blocks[index].take().expect("it is left");
        let (rows, columns) = (s![span.clone(), ..], s![.., span]);
        let mut u = self.inverse.slice(rows).to_owned();
        let mut t = self.squares.slice(rows).to_owned();
        matmul_add(&mut u, -1.0, &self.u.slice(columns).t(), &self.u, job)?;
        matmul_add(&mut t, -1.0, &self.u.slice(columns).t(), &self.t, job)?;
        matmul_add(&mut t, -1.0, &self.t.slice(columns).t(), &self.u, job)?;

        let root = factor(inverse, job)?;
        root.solve_lower(&mut u);
        root.solve_lower(&mut t);
        root.solve_lower(&mut squares);
        root.solve_lower(&mut squares.view_mut().reversed_axes());
        t.scaled_add(-0.5, &matmul(&squares, &u, job)?);

        for Blocks { span, inverse, squares } in self.blocks.iter_mut().flatten() {
            let [u, t] = [&u, &t].map(|all| all.slice_axis(Axis(1), span.clone().into()));
            subtract_product(inverse, u, u, job)?;
            subtract_product(squares, u, t, job)?;
            subtract_product(squares, t, u, job)?;
        }
        self.u.append(Axis(0), u.view()).expect("the same columns");
        self.t.append(Axis(0), t.view()).expect("the same columns");
        Ok(())
    }
}

/// `out −= aᵀ·b`. For a unit these are single numbers, and a product's setup would be all its time.
fn subtract_product(
    out: &mut ArrayRef2<f64>,
    a: ArrayView2<f64>,
    b: ArrayView2<f64>,
    job: &Job,
) -> Result<()> {
    if a.dim() == (1, 1) {
        out[[0, 0]] -= a[[0, 0]] * b[[0, 0]];
        return Ok(());
    }
    matmul_add(out, -1.0, &a.t(), &b, job)
}
