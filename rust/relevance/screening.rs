//! A quick estimate of what any subset of the inputs allows, for searches that try hundreds.
//!
//! It is partial retraining cut short: the first layer is refitted to the subset, and the targets
//! are fitted straight to its units. The error is read off the normal equations.

use ndarray::Axis;

use crate::Result;
use crate::network::{Activation, Dataset, Layer, Loss, Network};
use crate::numerics::{Job, ensure_memory};
use crate::repair::{Family, InputMoments, Refit, Ridge};

/// For each subset of ascending inputs, the targets' variance that the layer's units explain.
pub fn screen_subsets(
    first: &Layer,
    data: &Dataset,
    moments: &InputMoments,
    subsets: &[Vec<usize>],
    job: &Job,
) -> Result<Vec<f64>> {
    let copies = 16.0 * job.threads() as f64;
    ensure_memory(copies * (first.units() as f64).powi(2), "use a narrower first layer")?;
    let shape = (first.units(), data.targets.ncols());
    let zeros = ndarray::Array2::zeros(shape);
    let output = Layer::dense(zeros.clone(), zeros.sum_axis(Axis(0)), Activation::Identity);
    let shallow = |first: Layer| Network { layers: vec![first, output.clone()] };
    let (network, data) = (shallow(first.clone()), Dataset { loss: Loss::Squared, ..*data });
    let refit = Refit {
        network: &network,
        data: data.reborrow(),
        means: &moments.means,
        ridge: Ridge::by_evidence(&data),
    };
    job.map(subsets, |subset| {
        let reduced = shallow(moments.substitute(first, subset, refit.ridge, job)?);
        let sums = refit.gather(&Family::single(&reduced, subset), 1, None, job)?.remove(0);
        Ok((sums.solve(None, sums.least_ridge(), job)?.weights * sums.cross_covariance()).sum())
    })
}
