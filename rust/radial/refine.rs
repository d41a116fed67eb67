//! Moves an RBF network's widths, centres and ridge up the evidence, by L-BFGS.

use ndarray::{ArrayView1, ArrayView2};

use super::evidence::{Sample, Shape};
use crate::Result;
use crate::network::Dataset;
use crate::numerics::{Job, ensure_memory};
use crate::train::lbfgs::minimize;

/// The least ridge, over the rows' total weight, at which products keep enough digits.
const LEAST_RIDGE: f64 = 1e-11;
/// No width changes by more than e to this power.
const MOST_STRETCH: f64 = 12.0;
/// The run ends when so many iterations together raise the log of the posterior by so little.
const WINDOW: usize = 5;
const LEAST_GAIN: f64 = 0.05;

/// What may move, and for how long. A prior is normal about the start; it is given by its standard
/// deviation, and zero holds its parameters still.
#[derive(Clone, Copy, Debug)]
pub struct Refinement {
    /// For the logarithms of the widths.
    pub width_prior: f64,
    /// For the centres' coordinates.
    pub center_prior: f64,
    /// Whether the ridge moves. It has no prior.
    pub free_ridge: bool,
    /// Whether the output has an intercept.
    pub intercept: bool,
    /// The most iterations.
    pub iterations: usize,
}

/// Where a refinement ended.
pub struct Refined {
    /// The widths, centres and ridge.
    pub shape: Shape,
    /// Each output's weighted sum of squared errors on the validation rows, if there are any.
    pub errors: Vec<f64>,
    /// The iterations that it took.
    pub iterations: usize,
}

/// Lowers minus the log of the evidence times the priors.
pub fn refine(
    start: &Shape,
    data: &Dataset,
    validation: Option<&Dataset>,
    settings: &Refinement,
    job: &Job,
) -> Result<Refined> {
    let mut objective = Objective::new(start, data, settings)?;
    let (mut parameters, mut values) = (vec![0.0; objective.count()], Vec::new());
    let evaluate = |at: &[f64], slopes: &mut [f64]| objective.at(at, slopes, job);
    minimize(&mut parameters, settings.iterations, evaluate, |_, value| {
        job.advance();
        values.push(value);
        Ok(values.iter().rev().nth(WINDOW).is_none_or(|before| before - value > LEAST_GAIN))
    })?;
    let shape = objective.shape(&parameters);
    let mut errors = Vec::new();
    if let Some(held) = validation {
        let mut rows = Sample::new(held, shape.centers.nrows(), settings.intercept)?;
        errors = match objective.sample.solve(&shape, job)? {
            Some(solution) => rows.errors(&shape, &solution, job)?,
            None => vec![f64::INFINITY; held.targets.ncols()],
        };
    }
    Ok(Refined { shape, errors, iterations: values.len() })
}

/// The parameters are the changes of the ridge, the widths, and the centres if they move.
struct Objective<'a> {
    sample: Sample,
    start: &'a Shape,
    settings: &'a Refinement,
    floor: f64,
}

impl<'a> Objective<'a> {
    fn new(start: &'a Shape, data: &Dataset, settings: &'a Refinement) -> Result<Self> {
        // L-BFGS keeps a few dozen vectors of parameters.
        ensure_memory(40.0 * start.centers.len() as f64, "use fewer neurons")?;
        let sample = Sample::new(data, start.centers.nrows(), settings.intercept)?;
        Ok(Self { sample, start, settings, floor: LEAST_RIDGE * data.total_weight() })
    }

    fn count(&self) -> usize {
        let moving = if self.settings.center_prior > 0.0 { self.start.centers.len() } else { 0 };
        1 + self.start.inverse_widths.len() + moving
    }

    fn shape(&self, at: &[f64]) -> Shape {
        let start = self.start;
        let (widths, moves) = at[1..].split_at(start.inverse_widths.len());
        let stretch = ArrayView1::from(widths).mapv(f64::exp);
        let mut centers = start.centers.clone();
        if let Ok(moves) = ArrayView2::from_shape(centers.dim(), moves) {
            centers += &moves;
        }
        let ridge = self.floor + start.ridge * at[0].exp();
        Shape { inverse_widths: stretch * &start.inverse_widths, centers, ridge }
    }

    /// Minus the log of the posterior, and its slopes.
    fn at(&mut self, at: &[f64], slopes: &mut [f64], job: &Job) -> Result<f64> {
        let (shape, settings) = (self.shape(at), self.settings);
        let inputs = shape.inverse_widths.len();
        if at[1..=inputs].iter().any(|t| t.abs() > MOST_STRETCH) {
            return Ok(f64::INFINITY);
        }
        let Some(solution) = self.sample.solve(&shape, job)? else { return Ok(f64::INFINITY) };
        let plain = self.sample.slopes(&shape, &solution, job)?;
        slopes[0] =
            if settings.free_ridge { plain.ridge * (shape.ridge - self.floor) } else { 0.0 };
        let widths = plain.inverse_widths.iter().map(|slope| (slope, settings.width_prior));
        let centers = plain.centers.iter().map(|slope| (slope, settings.center_prior));
        let (mut value, parameters) = (solution.value, slopes.iter_mut().zip(at).skip(1));
        for ((out, change), (slope, prior)) in parameters.zip(widths.chain(centers)) {
            *out = 0.0;
            if prior > 0.0 {
                *out = slope + change / (prior * prior);
                value += 0.5 * (change / prior).powi(2);
            }
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;
    use crate::network::Loss;
    use crate::numerics::testing::random;

    #[test]
    fn slopes_match_finite_differences() {
        let (inputs, targets) = (random(300, 3, 0), random(300, 2, 1) + 0.3);
        let weights: Vec<f64> = random(300, 1, 2).iter().map(|w| w + 1.0).collect();
        let (inputs, targets, job) = (inputs.view(), targets.view(), Job::default());
        let data = Dataset { inputs, targets, weights: Some(&weights), loss: Loss::Squared };
        let start = Shape {
            inverse_widths: Array1::from_elem(3, 0.8),
            centers: random(6, 3, 3),
            ridge: 0.1,
        };
        for intercept in [false, true] {
            let (width_prior, center_prior, free_ridge) = (1.5, 0.7, true);
            let settings =
                Refinement { width_prior, center_prior, free_ridge, intercept, iterations: 0 };
            let mut objective = Objective::new(&start, &data, &settings).unwrap();
            let at: Vec<f64> = random(objective.count(), 1, 4).iter().map(|t| 0.3 * t).collect();
            let (mut slopes, mut unused) = (at.clone(), at.clone());
            objective.at(&at, &mut slopes, &job).unwrap();
            for (index, slope) in slopes.iter().enumerate() {
                let mut value = |step: f64| {
                    let mut moved = at.clone();
                    moved[index] += step;
                    objective.at(&moved, &mut unused, &job).unwrap()
                };
                let expected = (value(1e-5) - value(-1e-5)) / 2e-5;
                assert!((slope - expected).abs() < 1e-5, "{index}: {slope} against {expected}");
            }
        }
    }
}
