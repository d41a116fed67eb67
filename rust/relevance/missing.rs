//! Missing values (section 3.2): an input is replaced by its estimate from the others.

use ndarray::{ArrayRef2, s};

use super::modification::{Block, Modification};
use crate::Result;
use crate::network::{Network, Pass};
use crate::numerics::{Job, Start, combine};
use crate::repair::{InputMoments, Residuals, Ridge};

/// Linear substitution (equation 2): an input less what the others cannot explain of it.
pub struct Linear {
    residuals: Residuals,
    /// Where each candidate's residuals begin.
    starts: Vec<usize>,
}

impl Linear {
    /// For candidates that change these lists of inputs.
    pub fn new(moments: &InputMoments, changed: &[Vec<usize>], job: &Job) -> Result<Self> {
        let all: Vec<usize> = (0..moments.means.len()).collect();
        let advance =
            |end: &mut usize, list: &Vec<usize>| Some(std::mem::replace(end, *end + list.len()));
        let starts = changed.iter().scan(0, advance).collect();
        Ok(Self { residuals: moments.residuals(&all, changed, Ridge::Fixed(0.0), job)?, starts })
    }
}

impl Modification for Linear {
    fn fill(&self, block: &Block, values: &mut ArrayRef2<f64>, _: &Job) -> Result<()> {
        let own = |&(number, inputs): &(usize, &[usize])| {
            self.starts[number]..self.starts[number] + inputs.len()
        };
        let chosen: Vec<usize> = block.candidates.iter().flat_map(own).collect();
        let offsets: Vec<f64> = chosen.iter().map(|&at| self.residuals.offsets[at]).collect();
        let directions = self.residuals.directions.select(ndarray::Axis(0), &chosen);
        combine(values, Start::Bias(&offsets), &directions, &block.inputs);
        for (mut residual, input) in values.rows_mut().into_iter().zip(block.changed()) {
            residual.zip_mut_with(&block.inputs.row(input), |r, x| *r = x - *r);
        }
        Ok(())
    }
}

/// Substitution by a network. Each candidate has one, which takes all inputs and gives the
/// changed ones; a candidate that changes nothing needs none.
pub struct Imputers<'a>(pub &'a [Option<Network>]);

impl Modification for Imputers<'_> {
    fn fill(&self, block: &Block, values: &mut ArrayRef2<f64>, job: &Job) -> Result<()> {
        let mut start = 0;
        for imputer in block.candidates.iter().filter_map(|&(number, _)| self.0[number].as_ref()) {
            job.check()?;
            let mut pass = Pass::new(imputer, block.rows.len());
            pass.run(&imputer.layers, &block.inputs);
            values.slice_mut(s![start..start + imputer.outputs(), ..]).assign(&pass.outputs());
            start += imputer.outputs();
        }
        Ok(())
    }
}
