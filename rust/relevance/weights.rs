//! Weight analysis (section 3.4.2).

use ndarray::{Array1, Axis};

use crate::network::{Layer, Network};

/// Each input's share of the outputs' importance. Each output has 1, and a unit j hands its
/// importance back to each i in the proportion `|wⱼᵢ| / Σₖ|wⱼₖ|`.
pub fn weight_shares(network: &Network) -> Array1<f64> {
    let hand_back = |importance: Array1<f64>, layer: &Layer| {
        let sizes = layer.weights.mapv(f64::abs);
        let totals = sizes.sum_axis(Axis(0)).mapv(|total| if total > 0.0 { total } else { 1.0 });
        (sizes / totals).dot(&importance)
    };
    network.layers.iter().rev().fold(Array1::ones(network.outputs()), hand_back)
}
