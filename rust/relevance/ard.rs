//! Automatic relevance determination (section 3.4.3), by MacKay's evidence updates.
//!
//! The weights fall into classes, each with a Gaussian prior of precision α. Training minimises
//! `β·E + ½·Σ α·w²`, where E is the summed error. With Σ the inverse of that function's
//! Gauss-Newton Hessian, a class of k weights has `γ = k − α·tr Σ` well-determined ones, and the
//! evidence is greatest at `α = γ / ‖w‖²` and `β = (targets − Σγ) / 2E`. A classifier has β = 1.

use ndarray::{Array1, aview1};

use super::surgeon::ensure_room_for_hessians;
use crate::network::{Backpropagation, Dataset, Layout, Loss, Network};
use crate::numerics::{BLOCK_ROWS, Cholesky, Job, blocks};
use crate::train::lbfgs;
use crate::{Error, Result};

/// Biases have a fixed, vague prior.
const BIAS_PRECISION: f64 = 0.01;
/// The bounds keep the Hessian invertible when an input is switched off or the fit is exact.
const PRECISIONS: (f64, f64) = (1e-4, 1e10);
const NOISE_PRECISIONS: (f64, f64) = (1e-2, 1e6);

/// The outcome of [`automatic_relevance`].
pub struct Evidence {
    /// The most probable network under the last priors but one.
    pub network: Network,
    /// `1/α` for each group.
    pub variances: Vec<f64>,
}

/// Alternates `iterations` of L-BFGS with an update of the priors, `updates` times. Inputs and
/// targets should be standardised. The weights that leave each group of inputs are one class, and
/// so are those of each other input and of each later layer.
pub fn automatic_relevance(
    network: &Network,
    data: &Dataset,
    groups: &[Vec<usize>],
    (updates, iterations): (usize, usize),
    job: &Job,
) -> Result<Evidence> {
    data.check_fits(network)?;
    let layout = Layout::of(network)?;
    ensure_room_for_hessians(&layout)?;
    let mut model = Model::new(&layout, Layout::flatten(network), data, groups, job)?;
    for _ in 0..updates {
        model.train(iterations, job)?;
        model.update_priors(job)?;
    }
    let variance = |class: &Vec<usize>| class.first().map_or(0.0, |&at| model.alphas[at].recip());
    let variances = model.classes[..groups.len()].iter().map(variance).collect();
    Ok(Evidence { network: layout.network(&model.parameters), variances })
}

struct Model<'a> {
    layout: &'a Layout,
    data: Dataset<'a>,
    /// Rows of positive weight. Weights say how rows compare, not how much evidence there is.
    rows: f64,
    parameters: Vec<f64>,
    /// The positions of each class's weights; the groups' classes come first.
    classes: Vec<Vec<usize>>,
    /// For each parameter.
    alphas: Array1<f64>,
    beta: f64,
    /// L-BFGS moves each parameter in these units, since the α span many powers of ten.
    steps: Array1<f64>,
}

impl<'a> Model<'a> {
    /// Begins with α = 1, and with the noise that the network leaves.
    fn new(
        layout: &'a Layout,
        parameters: Vec<f64>,
        data: &'a Dataset,
        groups: &[Vec<usize>],
        job: &Job,
    ) -> Result<Self> {
        let mut alphas = Array1::from_elem(parameters.len(), BIAS_PRECISION);
        let classes = classes(layout, groups);
        classes.iter().flatten().for_each(|&at| alphas[at] = 1.0);
        let rows = (0..data.rows()).filter(|&row| data.weight(row) > 0.0).count() as f64;
        let (data, steps) = (data.reborrow(), Array1::ones(parameters.len()));
        let mut model = Self { layout, data, rows, parameters, classes, alphas, beta: 1.0, steps };
        model.update_noise(0.0, job)?;
        Ok(model)
    }

    /// E and its gradient.
    fn error(&self, parameters: &[f64], job: &Job) -> Result<(f64, Array1<f64>)> {
        let work = |piece: std::ops::Range<usize>| {
            let mut pass = Backpropagation::new(self.layout, piece.len().min(BLOCK_ROWS));
            let (mut error, mut gradient) = (0.0, vec![0.0; parameters.len()]);
            for rows in blocks(piece, BLOCK_ROWS) {
                job.check()?;
                pass.load(&self.data, rows);
                pass.forward(parameters);
                error += pass.error(&self.data);
                pass.add_gradient(&self.data, parameters, &mut gradient);
            }
            Ok((error, Array1::from(gradient)))
        };
        let add = |total: &mut (f64, Array1<f64>), part: (f64, Array1<f64>)| {
            total.0 += part.0;
            total.1 += &part.1;
        };
        let (error, gradient) =
            job.reduce(0..self.data.rows(), self.data.piece_rows(), &work, &add)?;
        let factor = self.rows / self.data.total_weight();
        Ok((error * factor, gradient * factor))
    }

    fn train(&mut self, iterations: usize, job: &Job) -> Result<()> {
        let mut position = (&aview1(&self.parameters) / &self.steps).to_vec();
        let objective = |position: &[f64], slopes: &mut [f64]| {
            let weights = &aview1(position) * &self.steps;
            let (error, gradient) = self.error(&weights.to_vec(), job)?;
            let pull = &self.alphas * &weights;
            ndarray::aview_mut1(slopes).assign(&((gradient * self.beta + &pull) * &self.steps));
            Ok(self.beta * error + 0.5 * pull.dot(&weights))
        };
        lbfgs::minimize(&mut position, iterations, objective, |_, _| Ok(true))?;
        self.parameters = (&aview1(&position) * &self.steps).to_vec();
        Ok(())
    }

    fn update_priors(&mut self, job: &Job) -> Result<()> {
        let mut hessian = self.layout.hessian(&self.parameters, &self.data, job)?;
        hessian *= self.beta * self.rows;
        let curvatures = hessian.diag().to_owned();
        // The last term outweighs rounding where the data's part is singular.
        hessian.diag_mut().assign(&(&curvatures + &self.alphas + &curvatures * 1e-12));
        let overflow =
            || Error::Numerical("the Hessian overflowed; the weights are too large".into());
        let covariance = Cholesky::new(hessian, job)?.ok_or_else(overflow)?.inverse(job)?;
        let determined = (1.0 - &self.alphas * &covariance.diag()).mapv(|share| share.max(0.0));
        for class in &self.classes {
            let count: f64 = class.iter().map(|&at| determined[at]).sum();
            let square: f64 = class.iter().map(|&at| self.parameters[at].powi(2)).sum();
            let alpha = if count > 0.0 { count / square } else { f64::INFINITY };
            class.iter().for_each(|&at| self.alphas[at] = alpha.clamp(PRECISIONS.0, PRECISIONS.1));
        }
        self.steps = (curvatures + &self.alphas).mapv(|curvature| curvature.sqrt().recip());
        self.update_noise(determined.sum(), job)
    }

    fn update_noise(&mut self, determined: f64, job: &Job) -> Result<()> {
        if self.data.loss == Loss::Squared {
            let freedom = (self.rows * self.data.targets.ncols() as f64 - determined).max(1.0);
            let error = self.error(&self.parameters, job)?.0;
            self.beta = (freedom / (2.0 * error)).clamp(NOISE_PRECISIONS.0, NOISE_PRECISIONS.1);
        }
        Ok(())
    }
}

fn classes(layout: &Layout, groups: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let units = layout.sizes[1];
    let leaving =
        |inputs: &[usize]| inputs.iter().flat_map(|i| i * units..(i + 1) * units).collect();
    let others = (0..layout.sizes[0]).filter(|i| !groups.iter().any(|group| group.contains(i)));
    let mut classes: Vec<Vec<usize>> = groups.iter().map(|group| leaving(group)).collect();
    classes.extend(others.map(|input| leaving(&[input])));
    classes.extend((1..layout.depth()).map(|layer| layout.weight_span(layer).collect()));
    classes
}
