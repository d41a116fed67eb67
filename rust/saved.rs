//! A dense or RBF network that the Python package has saved, as `docs/format.md` describes it.

use ndarray::{Array1, Array2, ArrayRef2};
use serde::Deserialize;

use crate::network::{Layer, Loss, Network};
use crate::numerics::Job;
use crate::{Error, Result};

const VERSION: u32 = 3;

/// A network with the columns that it takes and the meaning of its outputs.
#[derive(Clone, Debug)]
pub struct Saved {
    /// The columns, in the order in which [`Saved::predict`] takes them.
    pub inputs: Vec<Input>,
    /// The layers, on the columns' features.
    pub network: Network,
    output: Output,
}

/// One column of the table.
#[derive(Clone, Debug, Deserialize)]
pub struct Input {
    /// Its name.
    pub name: String,
    /// Its categories, in the order of their positions; none for a number.
    #[serde(default)]
    pub categories: Vec<serde_json::Value>,
    kind: String,
    offset: Option<f64>,
    scale: Option<f64>,
    fill: Option<f64>,
    bounds: Option<(f64, f64)>,
    unseen: Option<Vec<f64>>,
    #[serde(default)]
    flags_gaps: bool,
    #[serde(default)]
    gap_codes: Vec<f64>,
    #[serde(default)]
    curve: Vec<(f64, f64)>,
}

#[derive(Clone, Debug, Deserialize)]
struct Output {
    threshold: Option<f64>,
    link: Option<String>,
    transform: Option<String>,
    offset: Option<Vec<f64>>,
    scale: Option<Vec<f64>>,
}

#[derive(Deserialize)]
struct Head {
    version: u32,
    kind: String,
}

#[derive(Deserialize)]
struct File {
    inputs: Vec<Input>,
    layers: Vec<SavedLayer>,
    output: Output,
}

#[derive(Deserialize)]
struct SavedLayer {
    weights: Vec<Vec<f64>>,
    bias: Vec<f64>,
    activation: Option<String>,
    centers: Option<Vec<Vec<f64>>>,
}

impl Saved {
    /// From the text of a file. Its checksum is not verified.
    pub fn from_json(text: &str) -> Result<Self> {
        let Head { version, kind } = serde_json::from_str(text).map_err(damaged)?;
        if version > VERSION || !["dense", "rbf"].contains(&kind.as_str()) {
            return Err(Error::Invalid(format!("cannot read a {kind} file of version {version}")));
        }
        let File { inputs, layers, output } = serde_json::from_str(text).map_err(damaged)?;
        let network = Network::new(layers.into_iter().map(layer).collect::<Result<_>>()?)?;
        let lengths = [&output.offset, &output.scale].map(|x| x.as_ref().map(Vec::len));
        let is_scaled = lengths == [Some(network.outputs()); 2];
        if inputs.iter().map(Input::width).sum::<usize>() != network.inputs()
            || inputs.iter().any(|x| x.unseen.as_ref().is_some_and(|own| own.len() != x.width()))
            || is_scaled == output.link.is_some()
        {
            return Err(damaged("its inputs or outputs do not fit its layers"));
        }
        Ok(Self { inputs, network, output })
    }

    /// Of two classes, the second is predicted where its probability is above this.
    pub fn threshold(&self) -> f64 {
        self.output.threshold.unwrap_or(0.5)
    }

    /// (rows, outputs): values, or probabilities. Of two classes, it gives the second's. `rows` is
    /// (rows, inputs), with raw numbers, each category's position, and NaN for a gap.
    pub fn predict(&self, rows: &ArrayRef2<f64>, job: &Job) -> Result<Array2<f64>> {
        if rows.ncols() != self.inputs.len() {
            let (have, want) = (rows.ncols(), self.inputs.len());
            return Err(Error::Invalid(format!(
                "got {have} columns, but the network takes {want}"
            )));
        }
        let mut features = Vec::with_capacity(rows.nrows() * self.network.inputs());
        for ((_, column), &x) in rows.indexed_iter() {
            self.inputs[column].encode(x, &mut features)?;
        }
        let features = matrix(rows.nrows(), self.network.inputs(), features)?;
        let Output { link, transform, offset, scale, .. } = &self.output;
        let loss = link.as_deref().map_or(Ok(Loss::Squared), str::parse)?;
        let mut outputs = self.network.predict(&features, loss, job)?;
        if let (Some(offset), Some(scale)) = (offset, scale) {
            for ((_, j), y) in outputs.indexed_iter_mut() {
                let value = *y * scale[j] + offset[j];
                *y = match transform.as_deref() {
                    Some("log") => value.exp(),
                    Some(_) => value.exp_m1(),
                    None => value,
                };
            }
        }
        Ok(outputs)
    }
}

impl Input {
    fn width(&self) -> usize {
        if self.kind == "numeric" {
            1 + usize::from(self.flags_gaps)
        } else {
            self.categories.len()
        }
    }

    fn encode(&self, x: f64, features: &mut Vec<f64>) -> Result<()> {
        let refusal = || Error::Invalid(format!("input {:?} cannot be {x}", self.name));
        if self.kind == "numeric" {
            let is_gap = x.is_nan() || self.gap_codes.contains(&x);
            let number = if is_gap { self.fill } else { Some(x).filter(|x| x.is_finite()) };
            let (low, high) = self.bounds.unwrap_or((f64::MIN, f64::MAX));
            let number = number.ok_or_else(refusal)?.max(low).min(high);
            let corners =
                || [(low, low)].into_iter().chain(self.curve.clone()).chain([(high, high)]);
            let bent = match corners().zip(corners().skip(1)).find(|(_, end)| number <= end.0) {
                Some((a, b)) if !self.curve.is_empty() => {
                    a.1 + (b.1 - a.1) / (b.0 - a.0) * (number - a.0)
                }
                _ => number,
            };
            features.push((bent - self.offset.unwrap_or(0.0)) / self.scale.unwrap_or(1.0));
            features.extend(self.flags_gaps.then_some(f64::from(is_gap)));
        } else if self.kind == "categorical" {
            let is_own = |k: usize| x == k as f64 || (x.is_nan() && self.categories[k].is_null());
            if (0..self.width()).any(is_own) {
                features.extend((0..self.width()).map(|k| f64::from(is_own(k))));
            } else {
                features.extend(self.unseen.as_ref().ok_or_else(refusal)?);
            }
        }
        Ok(())
    }
}

fn layer(saved: SavedLayer) -> Result<Layer> {
    let SavedLayer { weights, bias, activation, centers } = saved;
    let rows = |rows: Vec<Vec<f64>>| matrix(rows.len(), bias.len(), rows.concat());
    Ok(Layer {
        weights: rows(weights)?,
        centers: centers.map(rows).transpose()?,
        activation: activation.as_deref().unwrap_or("identity").parse()?,
        bias: Array1::from(bias),
    })
}

fn matrix(rows: usize, columns: usize, values: Vec<f64>) -> Result<Array2<f64>> {
    Array2::from_shape_vec((rows, columns), values).map_err(damaged)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("this is no saved network: {cause}"))
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    const TEXT: &str = r#"{"version": 3, "kind": "dense",
        "inputs": [
            {"name": "x", "kind": "numeric", "offset": 1, "scale": 2, "fill": 3, "flags_gaps": true,
             "bounds": [-5, 5], "gap_codes": [-999], "curve": [[1, -3]]},
            {"name": "id", "kind": "ignored"},
            {"name": "c", "kind": "categorical", "categories": ["a", null], "unseen": [0.5, 0.5]}],
        "layers": [{"weights": [[1], [10], [100], [200]], "bias": [0], "activation": "identity"}],
        "output": {"offset": [7], "scale": [2], "transform": null}}"#;

    #[test]
    fn numbers_gaps_and_categories_are_read_as_the_format_says() {
        let rows = array![[3.0, 0.0, 0.0], [99.0, 0.0, f64::NAN], [-999.0, 0.0, -1.0]];
        let found = Saved::from_json(TEXT).unwrap().predict(&rows, &Job::default()).unwrap();
        assert_eq!(found, array![[100.0], [202.0], [160.0]] * 2.0 + 7.0);
    }

    #[test]
    fn damaged_and_newer_files_are_refused() {
        for (old, new) in [("[200]", "[2, 0]"), ("true", "false"), ("[7]", "[]"), (": 3,", ": 4,")]
        {
            assert!(Saved::from_json(&TEXT.replacen(old, new, 1)).is_err(), "{new}");
        }
    }

    #[test]
    fn the_files_of_a_release_open() {
        for name in ["mlp", "log", "rbf", "classifier", "untidy"] {
            let path = format!("tests/fixtures/released/0317c74/{name}.json");
            let saved = Saved::from_json(&std::fs::read_to_string(path).unwrap()).unwrap();
            let rows = Array2::zeros((1, saved.inputs.len()));
            assert!(saved.predict(&rows, &Job::default()).unwrap().sum().is_finite());
        }
    }
}
