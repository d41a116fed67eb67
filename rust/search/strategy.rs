//! Plus l and take away r (PTA), and floating selection (Barrio, Romero and Belanche, section 2.1).

use super::forecast::fetch_ahead;
use super::options::{Options, Strategy};
use super::path::Path;
use super::swap::swap;
use super::walk::Walk;
use crate::Result;

/// Runs the strategy to its end.
pub(super) fn follow(walk: &mut Walk, options: &Options) -> Result<()> {
    match options.strategy {
        Strategy::Pta { add, remove } if add < remove => {
            return prune(walk, add, remove, if options.free_size { 1 } else { options.size });
        }
        _ => grow(walk, options)?,
    }
    match options.strategy {
        Strategy::Swap { effort, seed } => swap(walk, options, effort, seed),
        _ => Ok(()),
    }
}

/// On a smooth target the best column is often the neighbour of a member, and a few such pairs
/// use up all the digits. So a search that stops short runs again with threshold pivoting, and
/// the one that came closer is kept.
fn grow(walk: &mut Walk, options: &Options) -> Result<()> {
    step_to_the_end(walk, options)?;
    if walk.state.size() == walk.state.capacity() || walk.state.explicit.is_none() {
        return Ok(());
    }
    let (error, empty) = (walk.state.error(), Path { ridge: walk.path.ridge, ..Path::default() });
    let plain = std::mem::replace(&mut walk.path, empty);
    walk.state.restart(walk.state.ridge, walk.state.criterion)?;
    (walk.state.pivots, walk.reports) = (true, false);
    step_to_the_end(walk, options)?;
    if walk.path.records.len() <= plain.records.len() || walk.state.error() >= error {
        walk.path = plain;
    }
    Ok(())
}

fn step_to_the_end(walk: &mut Walk, options: &Options) -> Result<()> {
    loop {
        fetch_ahead(walk, &[], |ahead| step(ahead, options))?;
        if !step(walk, options)? {
            return Ok(());
        }
    }
}

/// One round of a growing strategy's additions and removals; `false` once it has ended.
pub(super) fn step(walk: &mut Walk, options: &Options) -> Result<bool> {
    let Strategy::Pta { add, remove } = options.strategy else { return float(walk) };
    for _ in 0..add {
        if !walk.add_best(&[])? {
            return Ok(false);
        }
    }
    (0..remove).try_for_each(|_| walk.remove_best())?;
    Ok(true)
}

/// PTA with `add < remove`: from a full-rank subset down to `size`.
fn prune(walk: &mut Walk, add: usize, remove: usize, size: usize) -> Result<()> {
    walk.state.pivots = true;
    while let Some(column) = walk.state.best_addition(&[])? {
        walk.state.add(column)?;
    }
    walk.state.pivots = false;
    walk.record();
    loop {
        for _ in 0..remove {
            if walk.state.size() <= size {
                return Ok(());
            }
            walk.remove_best()?;
        }
        for _ in 0..add {
            walk.add_best(&[])?;
        }
    }
}

/// One round of SFFS; `false` if no column can be added.
fn float(walk: &mut Walk) -> Result<bool> {
    if !walk.add_best(&[])? {
        return Ok(false);
    }
    while let Some(smaller) = walk.path.records.get(&(walk.state.size() - 1)) {
        let size = smaller.subset.len();
        let bar = smaller.score.min(*walk.path.promised.get(&size).unwrap_or(&f64::INFINITY));
        let Some((position, score)) = walk.state.best_removal()? else { break };
        if score >= bar - walk.state.margin(bar) || score.is_nan() {
            break;
        }
        walk.path.promised.insert(size, score);
        walk.remove(position)?;
    }
    Ok(true)
}
