//! The ridge with the most evidence, by MacKay's fixed point `α = γ·σ² / ‖w‖²`.

use super::state::State;
use super::strategy::Walk;
use super::{Criterion, Options, Strategy};
use crate::Result;

/// Ridges as shares of the columns' mean squared norm.
const FIRST_RIDGE: f64 = 1e-4;
const LEAST_RIDGE: f64 = 1e-18;
const MOST_RIDGE: f64 = 1e3;
const MOST_ROUNDS: usize = 8;
/// The evidence is flat in α, so a step within this factor ends the iteration.
const CLOSE_ENOUGH: f64 = 1.3;

/// Alternates forward selection with the update of α, and leaves α in the state.
pub(super) fn tune<'a>(mut state: State<'a>, options: &Options) -> Result<State<'a>> {
    let typical = state.summary.squares.mean().filter(|&mean| mean > 1e-280).unwrap_or(1.0);
    let forward = Options { strategy: Strategy::FORWARD, ..*options };
    let mut ridge = FIRST_RIDGE * typical;
    for _ in 0..MOST_ROUNDS {
        state.restart(ridge, Criterion::Evidence)?;
        let mut walk = Walk::new(state, false);
        walk.follow(&forward)?;
        state = walk.state;
        state.move_to(walk.path.answer(&forward).map_or(&[], |record| &record.subset))?;
        let size: f64 = state.weights.iter().map(|weight| weight * weight).sum();
        let next = state.determined() * state.noise().iter().sum::<f64>() / size;
        if !next.is_finite() {
            break;
        }
        ridge = next.clamp(LEAST_RIDGE * typical, MOST_RIDGE * typical);
        if (ridge / state.ridge).ln().abs() < CLOSE_ENOUGH.ln() {
            break;
        }
    }
    state.ridge = ridge;
    Ok(state)
}
