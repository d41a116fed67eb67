//! The ridge with the most evidence, by MacKay's fixed point `α = γ·σ² / ‖w‖²`.

use super::options::{Criterion, Options, Strategy};
use super::state::State;
use super::strategy::follow;
use super::walk::Walk;
use crate::Result;

/// Ridges as shares of the columns' mean squared norm.
const FIRST_RIDGE: f64 = 1e-4;
const SECOND_RIDGE: f64 = 1e-10;
const LEAST_RIDGE: f64 = 1e-18;
const MOST_RIDGE: f64 = 1e3;
/// The share of the targets' sum of squares that a poor fit leaves.
const POOR_FIT: f64 = 0.5;
const MOST_ROUNDS: usize = 8;
/// The evidence is flat in α, so a step within this factor ends the iteration.
const CLOSE_ENOUGH: f64 = 1.3;

/// Leaves α in the state.
pub(super) fn tune<'a>(state: State<'a>, options: &Options) -> Result<State<'a>> {
    let forward = Options { strategy: Strategy::FORWARD, ..*options };
    let (mut state, mut ridge) = iterate(state, &forward, FIRST_RIDGE, f64::INFINITY)?;
    // A target may lie in small differences of the columns, which the first ridge hides. The
    // iteration then settles on "all is noise", although a tiny ridge has far more evidence.
    if state.error() > POOR_FIT * state.summary.target_squares.sum() {
        let (first, bar) = (ridge, state.score());
        (state, ridge) = iterate(state, &forward, SECOND_RIDGE, bar)?;
        if state.score() >= bar {
            ridge = first;
        }
    }
    state.ridge = ridge;
    Ok(state)
}

/// Alternates forward selection with the update of α, for as long as the score is below `bar`.
/// Returns the last selection and the next α.
fn iterate<'a>(
    mut state: State<'a>,
    forward: &Options,
    start: f64,
    bar: f64,
) -> Result<(State<'a>, f64)> {
    let typical = state.summary.squares.mean().filter(|&mean| mean > 1e-280).unwrap_or(1.0);
    let mut ridge = start * typical;
    for _ in 0..MOST_ROUNDS {
        state.restart(ridge, Criterion::Evidence)?;
        let mut walk = Walk::new(state, false);
        follow(&mut walk, forward)?;
        state = walk.state;
        state.move_to(walk.path.answer(forward).map_or(&[], |record| &record.subset))?;
        let size: f64 = state.weights.iter().map(|weight| weight * weight).sum();
        let next = state.effective_parameters() * state.noise().iter().sum::<f64>() / size;
        if !next.is_finite() || state.score() >= bar {
            break;
        }
        ridge = next.clamp(LEAST_RIDGE * typical, MOST_RIDGE * typical);
        if (ridge / state.ridge).ln().abs() < CLOSE_ENOUGH.ln() {
            break;
        }
    }
    Ok((state, ridge))
}
