//! Iterated local search at one size: best exchanges, and perturbations to leave their optimum.

use ndarray::s;
use rand::{RngExt, SeedableRng};

use super::forecast::fetch_ahead;
use super::options::Options;
use super::state::State;
use super::walk::Walk;
use crate::Result;
use crate::numerics::{PIECE_VALUES, Start, argmin, blocks, combine, panel, row, vectorized};

/// The most members that one perturbation replaces.
const MOST_REPLACED: usize = 16;

/// Improves the path's answer. Records only ever get better, so it cannot get worse.
pub(super) fn swap(walk: &mut Walk, options: &Options, effort: usize, seed: u64) -> Result<()> {
    let Some(answer) = walk.path.answer(options) else { return Ok(()) };
    let (size, mut rng) = (answer.subset.len(), rand_pcg::Pcg64Mcg::seed_from_u64(seed));
    for round in 0..=effort {
        walk.return_to(size)?;
        let count = if round == 0 { 0 } else { rng.random_range(2..=MOST_REPLACED).min(size) };
        let mut removed = Vec::new();
        for _ in 0..count {
            let position = rng.random_range(0..walk.state.size());
            removed.push(walk.state.members[position].column);
            walk.remove(position)?;
        }
        // Barring the old members keeps the refill from undoing the perturbation.
        let refill = |walk: &mut Walk| {
            Ok(walk.state.size() < size && (walk.add_best(&removed)? || walk.add_best(&[])?))
        };
        while walk.state.size() < size {
            fetch_ahead(walk, &removed, refill)?;
            if !refill(walk)? {
                break;
            }
        }
        exchange(walk)?;
        walk.state.job.advance();
    }
    Ok(())
}

/// Makes the best exchange for as long as that improves the score.
fn exchange(walk: &mut Walk) -> Result<()> {
    let mut score = walk.state.score();
    while let Some(position) = walk.state.best_exchange()? {
        walk.remove(position)?;
        if !walk.add_best(&[])? || walk.state.score() >= score - walk.state.margin(score) {
            break;
        }
        score = walk.state.score();
    }
    Ok(())
}

impl State<'_> {
    /// The position of the member that leaves in the best exchange, if any promises a gain.
    ///
    /// `B = T·A` holds the weights with which the members come closest to each candidate. Without
    /// member i, whose variance is g, candidate j has `d + Bᵢⱼ²/g` and `c + Bᵢⱼ·wᵢ/g`.
    fn best_exchange(&self) -> Result<Option<usize>> {
        let (size, score_of, error) = (self.size(), self.score_of(), self.error());
        let mut norms: Vec<f64> = self.squares.iter().map(|d| d + self.ridge).collect();
        self.members.iter().for_each(|member| norms[member.column] = f64::NAN);
        let limit = if self.explicit.is_some() { self.rank_limit() } else { 1e12 };
        let floors: Vec<f64> = self.summary.scales.iter().map(|scale| scale / limit).collect();
        let width = PIECE_VALUES.div_ceil(4 * self.capacity());
        let bands = self.job.map(blocks(0..self.columns(), width), |columns| {
            let mut mixes = panel(self.capacity(), columns.len());
            let along = self.coordinates.slice(s![..size, columns.clone()]);
            combine(&mut mixes, Start::Zero, &self.inverse.slice(s![..size, ..]).t(), &along);
            let (mut freed, mut errors) = (vec![0.0; columns.len()], vec![0.0; columns.len()]);
            let best = |slot: usize| {
                let (mix, share) = (row(&mixes, slot), self.variances[slot].recip());
                vectorized(
                    #[inline(always)]
                    |_| {
                        let known = norms[columns.clone()].iter().zip(&floors[columns.clone()]);
                        for ((freed, b), (d, floor)) in freed.iter_mut().zip(mix).zip(known) {
                            let norm = d + b * b * share;
                            *freed = if norm > *floor { norm } else { f64::NAN };
                        }
                        errors.fill(error);
                        for (output, w) in self.weights.column(slot).iter().enumerate() {
                            let (cross, step) = (row(&self.cross, output), w * share);
                            let terms = cross[columns.clone()].iter().zip(mix).zip(&freed);
                            for (error, ((c, b), d)) in errors.iter_mut().zip(terms) {
                                *error += w * step - (c + b * step) * ((c + b * step) / d);
                            }
                        }
                    },
                );
                let scores = errors.iter().zip(&freed).map(|(&e, d)| score_of(e, d / share));
                scores.fold(f64::INFINITY, |best, score| if score < best { score } else { best })
            };
            Ok(self.members.iter().map(|member| member.slot).map(best).collect::<Vec<f64>>())
        })?;
        let over_bands = |i: usize| bands.iter().map(|band| band[i]).fold(f64::INFINITY, f64::min);
        let (scores, now): (Vec<f64>, _) =
            ((0..size).map(over_bands).collect(), score_of(error, 1.0));
        Ok(argmin(&scores).filter(|&position| scores[position] < now - self.margin(now)))
    }
}
