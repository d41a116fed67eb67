//! The evidence for an RBF network as a smooth function of its widths, centres and ridge.
//!
//! The output weights are solved out. With centred activations Φ, `P = (ΦᵀΦ + αI)⁻¹`, `W = PΦᵀY`
//! and the penalised error E, minus the log evidence is `½m·(n·ln E + ln det(I + ΦᵀΦ/α))` plus a
//! constant, and its slope in Φ is `m·ΦP − (nm/E)·(Y − ΦW)Wᵀ`.

use ndarray::{Array1, Array2, ArrayRef2, Axis, s};

use crate::Result;
use crate::network::Dataset;
use crate::numerics::{
    BLOCK_ROWS, Cholesky, Job, Real, Start, add_scaled, blocks, combine, dot, dots, dots_lower,
    ensure_memory, load_rows, mirror_lower, panel, row, row_mut, vectorized,
};

/// Products know the error only to this share of the targets' energy.
const ERROR_FLOOR: f64 = 1e-11;
/// Rows in a piece of parallel work.
const PIECE_ROWS: usize = 4 * BLOCK_ROWS;

/// Neuron j gives `exp(−Σ (inverse_widths·(x − centers[j]))²)`.
#[derive(Clone, Debug)]
pub struct Shape {
    /// (inputs): one over each width.
    pub inverse_widths: Array1<f64>,
    /// (neurons, inputs).
    pub centers: Array2<f64>,
    /// The α of the output weights' penalty.
    pub ridge: f64,
}

/// A block of rows as panels.
struct Block {
    /// (inputs + 1, rows), with ones last.
    inputs: Array2<f64>,
    /// (neurons + outputs + 1, rows): activations, targets and ones, each times √weight.
    values: Array2<f64>,
}

/// Rows that are evaluated again and again.
pub(super) struct Sample {
    blocks: Vec<Block>,
    neurons: usize,
    intercept: bool,
    freedom: f64,
}

/// The output layer for a shape, and what the slopes need.
pub(super) struct Solution {
    /// Minus the log evidence.
    pub value: f64,
    /// (outputs, neurons + outputs + 1): turns a block's values into its residuals.
    residuals: Array2<f64>,
    inverse: Array2<f64>,
    means: Array1<f64>,
    error: f64,
}

impl Sample {
    pub fn new(data: &Dataset, neurons: usize, intercept: bool) -> Result<Self> {
        let (inputs, outputs) = (data.inputs.ncols(), data.targets.ncols());
        let each = (inputs + neurons + outputs + 2) as f64;
        ensure_memory(each * (2.0 * data.rows() as f64 + 16.0 * each), "use fewer neurons")?;
        let block = |rows: std::ops::Range<usize>| {
            let mut block = Block {
                inputs: panel(inputs + 1, rows.len()),
                values: panel(neurons + outputs + 1, rows.len()),
            };
            block.inputs.row_mut(inputs).fill(1.0);
            load_rows(&mut block.inputs.slice_mut(s![..-1, ..]), &data.inputs, rows.clone(), None);
            let roots: Array1<f64> = rows.clone().map(|i| data.weight(i).sqrt()).collect();
            let targets = &data.targets.slice(s![rows, ..]).t() * &roots;
            block.values.slice_mut(s![neurons..neurons + outputs, ..]).assign(&targets);
            block.values.row_mut(neurons + outputs).assign(&roots);
            block
        };
        let counted = (0..data.rows()).filter(|&i| data.weight(i) > 0.0).count();
        let freedom = counted.saturating_sub(usize::from(intercept)).max(1) as f64;
        let blocks = blocks(0..data.rows(), BLOCK_ROWS).map(block).collect();
        Ok(Self { blocks, neurons, intercept, freedom })
    }

    /// Computes the activations, and sums `gather` over the blocks while each is in the cache.
    fn activate(
        &mut self,
        shape: &Shape,
        size: usize,
        gather: impl Fn(&mut Array2<f64>, &ArrayRef2<f64>) + Sync,
        job: &Job,
    ) -> Result<Array2<f64>> {
        let (neurons, gammas) = (self.neurons, &shape.inverse_widths * &shape.inverse_widths);
        // The expanded square loses digits that only the final fit needs.
        let pulls = &shape.centers * &gammas * 2.0;
        let offsets = (&pulls * &shape.centers).sum_axis(Axis(1)).mapv(|sum| -0.5 * sum).to_vec();
        let parts = job.map(self.blocks.chunks_mut(PIECE_ROWS / BLOCK_ROWS), |blocks| {
            let mut sums = Array2::zeros((size, size));
            for Block { inputs, values } in blocks {
                job.check()?;
                let (mut activations, rest) = values.view_mut().split_at(Axis(0), neurons);
                combine(
                    &mut activations,
                    Start::Bias(&offsets),
                    &pulls,
                    &inputs.slice(s![..-1, ..]),
                );
                let (mut norms, roots) = (vec![0.0; inputs.ncols()], row(&rest, rest.nrows() - 1));
                vectorized(
                    #[inline(always)]
                    |fused| {
                        for (input, gamma) in gammas.iter().enumerate() {
                            let terms = norms.iter_mut().zip(row(inputs, input));
                            terms.for_each(|(norm, x)| *norm += gamma * x * x);
                        }
                        for neuron in 0..neurons {
                            let line = row_mut(&mut activations, neuron).iter_mut();
                            for ((value, norm), root) in line.zip(&norms).zip(roots) {
                                *value = root * (*value - norm).min(0.0).fast_exp(fused);
                            }
                        }
                    },
                );
                gather(&mut sums, values);
            }
            Ok(sums)
        })?;
        Ok(parts.iter().fold(Array2::zeros((size, size)), |total, part| total + part))
    }

    /// `None` if the shape is too extreme to be evaluated.
    pub fn solve(&mut self, shape: &Shape, job: &Job) -> Result<Option<Solution>> {
        let (neurons, last) = (self.neurons, self.blocks[0].values.nrows() - 1);
        let mut sums = self.activate(shape, last + 1, |sums, all| dots_lower(sums, all), job)?;
        mirror_lower(&mut sums);
        let totals = sums.row(last).to_owned();
        let means = &totals * if self.intercept { totals[last].recip() } else { 0.0 };
        for (mut line, mean) in sums.rows_mut().into_iter().zip(&means) {
            line.scaled_add(-mean, &totals);
        }
        let mut gram = sums.slice(s![..neurons, ..neurons]).to_owned();
        gram.diag_mut().mapv_inplace(|square| square + shape.ridge);
        let Some(factor) = Cholesky::new(gram, job)? else { return Ok(None) };
        let cross = sums.slice(s![..neurons, neurons..last]);
        let mut weights = cross.to_owned();
        factor.solve(&mut weights);
        let energy = sums.diag().slice(s![neurons..last]).sum();
        let error = (energy - (&weights * &cross).sum()).max(0.0) + ERROR_FLOOR * energy;
        let volume: f64 = factor.lower().diag().iter().map(|l| (l * l / shape.ridge).ln()).sum();
        let value = 0.5 * (last - neurons) as f64 * (self.freedom * error.ln() + volume);

        let mut residuals = Array2::zeros((last - neurons, last + 1));
        residuals.slice_mut(s![.., ..neurons]).assign(&-weights.t().to_owned());
        residuals.slice_mut(s![.., neurons..last]).diag_mut().fill(1.0);
        let bias = residuals.dot(&means);
        residuals.column_mut(last).assign(&-bias);
        let inverse = factor.inverse(job)?;
        Ok(value.is_finite().then_some(Solution { value, residuals, inverse, means, error }))
    }

    /// The slopes in the logarithms of the inverse widths, in the centres, and in the ridge
    /// itself, just after [`Self::solve`].
    pub fn slopes(&self, shape: &Shape, solution: &Solution, job: &Job) -> Result<Shape> {
        let Solution { residuals, inverse, means, error, .. } = solution;
        let (neurons, inputs) = shape.centers.dim();
        let outputs = residuals.nrows() as f64;
        let (minus_weights, share) = (residuals.slice(s![.., ..neurons]), self.freedom / error);
        // Turns a block's values into the slopes in its activations.
        let mut mix = minus_weights.t().dot(residuals) * share;
        mix.slice_mut(s![.., ..neurons]).scaled_add(1.0, inverse);
        mix.slice_mut(s![.., -1]).scaled_add(-1.0, &inverse.dot(&means.slice(s![..neurons])));
        mix *= outputs;
        // With B the slopes in the exponents: B·[x, 1], and under it Σ B·x².
        let parts = job.map(self.blocks.chunks(PIECE_ROWS / BLOCK_ROWS), |blocks| {
            let mut sums = Array2::zeros((neurons + 1, inputs + 1));
            let mut slopes = panel(neurons, BLOCK_ROWS);
            for block in blocks {
                job.check()?;
                let mut slopes = slopes.slice_mut(s![.., ..block.values.ncols()]);
                combine(&mut slopes, Start::Zero, &mix, &block.values);
                let (mut totals, mut terms) =
                    (vec![0.0; slopes.ncols()], vec![0.0; slopes.ncols()]);
                vectorized(
                    #[inline(always)]
                    |_| {
                        for neuron in 0..neurons {
                            let line = row_mut(&mut slopes, neuron);
                            line.iter_mut()
                                .zip(row(&block.values, neuron))
                                .for_each(|(b, v)| *b *= v);
                            add_scaled(&mut totals, 1.0, line);
                        }
                        for input in 0..inputs {
                            let line = row(&block.inputs, input);
                            terms.iter_mut().zip(line).for_each(|(term, x)| *term = x * x);
                            sums[[neurons, input]] += dot(&terms, &totals);
                        }
                    },
                );
                dots(&mut sums.slice_mut(s![..-1, ..]), &slopes, &block.inputs);
            }
            Ok(sums)
        })?;
        let sums = parts.into_iter().reduce(|total, part| total + part).expect("a row");
        let (firsts, totals) = (sums.slice(s![..-1, ..-1]), sums.slice(s![..-1, -1..]));
        let gammas = &shape.inverse_widths * &shape.inverse_widths;
        let differences = &firsts - &shape.centers * &totals;
        let across = ((&firsts + &differences) * &shape.centers).sum_axis(Axis(0));
        let size = minus_weights.fold(0.0, |sum, weight| sum + weight * weight);
        let volume = inverse.diag().sum() - neurons as f64 / shape.ridge;
        Ok(Shape {
            inverse_widths: (across - sums.slice(s![-1, ..-1])) * &gammas * 2.0,
            centers: differences * &gammas * 2.0,
            ridge: 0.5 * outputs * (share * size + volume),
        })
    }

    /// Each output's weighted sum of squared errors on these rows, of a solution from others.
    pub fn errors(&mut self, shape: &Shape, solution: &Solution, job: &Job) -> Result<Vec<f64>> {
        let outputs = solution.residuals.nrows();
        let gather = |sums: &mut Array2<f64>, values: &ArrayRef2<f64>| {
            let mut errors = panel(outputs, values.ncols());
            combine(&mut errors, Start::Zero, &solution.residuals, values);
            dots_lower(sums, &errors);
        };
        Ok(self.activate(shape, outputs, gather, job)?.diag().to_vec())
    }
}
