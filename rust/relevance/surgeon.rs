//! Approximate retraining (section 3.3): the optimal brain surgeon for whole inputs, and optimal
//! cell damage. Both take the error to be quadratic, with its minimum at the present weights.

use ndarray::{Array1, Array2, Axis};

use crate::network::{Dataset, Jacobian, Layout, Network, Quantity};
use crate::numerics::{BLOCK_ROWS, Cholesky, Job, blocks, dots, ensure_memory};
use crate::{Error, Result};

/// A pivot below this share of its diagonal entry holds only rounding error.
const LEAST_PIVOT: f64 = 1e-13;

/// Unit-OBS: a network with the inverse of its damped Gauss-Newton Hessian H.
pub struct Surgeon {
    layout: Layout,
    parameters: Vec<f64>,
    inverse: Array2<f64>,
}

impl Surgeon {
    /// H is that of the mean error on `data`, plus `damping·I`.
    pub fn new(network: &Network, data: &Dataset, damping: f64, job: &Job) -> Result<Self> {
        data.check_fits(network)?;
        let (layout, parameters) = (Layout::of(network)?, Layout::flatten(network));
        ensure_room_for_hessians(&layout)?;
        let mut hessian = layout.hessian(&parameters, data, job)?;
        hessian.diag_mut().mapv_inplace(|entry| entry + damping);
        Ok(Self { inverse: factor(hessian, job)?.inverse(job)?, layout, parameters })
    }

    /// Cuts the weights w that leave these inputs. With e their unit vectors, returns the rise
    /// in mean error `½·wᵀ(eᵀH⁻¹e)⁻¹w`, and the network moved by `−H⁻¹e·(eᵀH⁻¹e)⁻¹w`, whose
    /// weights from these inputs are zero.
    pub fn remove(&self, inputs: &[usize], job: &Job) -> Result<(f64, Network)> {
        let units = self.layout.sizes[1];
        let cut: Vec<usize> = inputs.iter().flat_map(|i| i * units..(i + 1) * units).collect();
        let weights: Array1<f64> = cut.iter().map(|&at| self.parameters[at]).collect();
        let corner =
            Array2::from_shape_fn((cut.len(), cut.len()), |(i, j)| self.inverse[[cut[i], cut[j]]]);
        let mut forces = weights.clone().insert_axis(Axis(1));
        factor(corner, job)?.solve(&mut forces);
        let mut moved = Array1::from(self.parameters.clone());
        for (&at, force) in cut.iter().zip(&forces) {
            moved.scaled_add(-force, &self.inverse.row(at));
        }
        cut.iter().for_each(|&at| moved[at] = 0.0);
        Ok((0.5 * weights.dot(&forces.column(0)), self.layout.network(&moved.to_vec())))
    }
}

/// The Hessian, its inverse, and a block of the Jacobian.
pub(super) fn ensure_room_for_hessians(layout: &Layout) -> Result<()> {
    let size = layout.parameters() as f64;
    ensure_memory(size * (2.0 * size + 1000.0), "method=\"partial_retraining\" needs no Hessian")
}

fn factor(matrix: Array2<f64>, job: &Job) -> Result<Cholesky> {
    let diagonal = matrix.diag().to_owned();
    let is_sound = |factor: &Cholesky| {
        let pivots = factor.lower().diag();
        pivots.iter().zip(&diagonal).all(|(root, entry)| root * root > LEAST_PIVOT * entry)
    };
    Cholesky::new(matrix, job)?.filter(is_sound).ok_or_else(|| {
        let cause = "the Hessian is singular, as it is with dependent inputs, dead units or a \
                     softmax; raise the damping of methods.OBS";
        Error::Numerical(cause.into())
    })
}

/// Optimal cell damage: for each input, `½·Σⱼ Hⱼⱼ·wⱼ²` over the weights that leave it, with H the
/// Gauss-Newton Hessian of the mean error on `data`.
pub fn cell_damage(network: &Network, data: &Dataset, job: &Job) -> Result<Array1<f64>> {
    data.check_fits(network)?;
    let (layout, parameters) = (Layout::of(network)?, Layout::flatten(network));
    let weights = &network.layers[0].weights;
    let work = |piece| {
        let mut jacobian = Jacobian::new(&layout, &parameters, data, Quantity::Residuals);
        let mut diagonal = Array2::zeros(weights.dim());
        for rows in blocks(piece, BLOCK_ROWS) {
            let mut squares = Array2::<f64>::zeros((weights.ncols(), rows.len()));
            jacobian.load(rows);
            for output in 0..network.outputs() {
                job.check()?;
                jacobian.differentiate(output);
                squares.zip_mut_with(&jacobian.by_first_activity(), |sum, d| *sum += d * d);
            }
            let inputs = jacobian.inputs().mapv(|x| x * x);
            dots(&mut diagonal, &inputs.as_standard_layout(), &squares);
        }
        Ok(diagonal)
    };
    let add = |total: &mut Array2<f64>, part: Array2<f64>| *total += &part;
    let diagonal = job.reduce(0..data.rows(), data.piece_rows(), &work, &add)?;
    let damage = (diagonal * weights * weights).sum_axis(Axis(1)) * (0.5 / data.total_weight());
    if damage.iter().all(|value| value.is_finite()) {
        return Ok(damage);
    }
    Err(Error::Numerical("the Hessian overflowed; the network's weights are far too large".into()))
}
