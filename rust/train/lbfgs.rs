//! L-BFGS with a weak Wolfe line search, for any smooth function.

use std::collections::VecDeque;

use ndarray::Array1;

use crate::Result;

const HISTORY: usize = 12;
const SUFFICIENT_DECREASE: f64 = 1e-4;
const CURVATURE: f64 = 0.9;
const MOST_TRIALS: usize = 30;

struct Point {
    position: Array1<f64>,
    value: f64,
    gradient: Array1<f64>,
}

/// A step s, the change y of the gradient over it, and `s·y`.
struct Pair(Array1<f64>, Array1<f64>, f64);

/// Moves `parameters` downhill and returns the value there.
///
/// `objective(parameters, gradient)` fills the gradient and returns the value, which may be
/// infinite or NaN where the function is undefined. `proceed(parameters, value)` is called after
/// each iteration and ends the search by returning `false`.
pub fn minimize(
    parameters: &mut [f64],
    max_iterations: usize,
    mut objective: impl FnMut(&[f64], &mut [f64]) -> Result<f64>,
    mut proceed: impl FnMut(&[f64], f64) -> Result<bool>,
) -> Result<f64> {
    let mut evaluate = |position: Array1<f64>| {
        let mut gradient = vec![0.0; position.len()];
        let value = objective(position.as_slice().expect("a new vector"), &mut gradient)?;
        Ok(Point { position, value, gradient: gradient.into() })
    };
    let mut point = evaluate(parameters.to_vec().into())?;
    let mut history = VecDeque::new();
    for _ in 0..max_iterations {
        let direction = direction(&point.gradient, &history);
        let Some(next) = line_search(&point, &direction, &mut evaluate)? else {
            if history.is_empty() {
                break;
            }
            history.clear();
            continue;
        };
        let (step, change) = (&next.position - &point.position, &next.gradient - &point.gradient);
        let product = step.dot(&change);
        if product > f64::EPSILON * change.dot(&change) {
            history.push_front(Pair(step, change, product));
            history.truncate(HISTORY);
        }
        point = next;
        parameters.iter_mut().zip(&point.position).for_each(|(to, from)| *to = *from);
        if !proceed(parameters, point.value)? {
            break;
        }
    }
    Ok(point.value)
}

/// `−H·gradient` by the two-loop recursion; `history` has the newest pair first.
fn direction(gradient: &Array1<f64>, history: &VecDeque<Pair>) -> Array1<f64> {
    let mut direction = -gradient;
    let mut shares = Vec::with_capacity(history.len());
    for Pair(step, change, product) in history {
        let share = step.dot(&direction) / product;
        direction.scaled_add(-share, change);
        shares.push(share);
    }
    direction *= match history.front() {
        Some(Pair(_, change, product)) => product / change.dot(change),
        None => gradient.dot(gradient).sqrt().max(1.0).recip(),
    };
    for (Pair(step, change, product), share) in history.iter().zip(shares).rev() {
        let correction = share - change.dot(&direction) / product;
        direction.scaled_add(correction, step);
    }
    direction
}

/// A lower point along `direction`, if there is one.
fn line_search(
    from: &Point,
    direction: &Array1<f64>,
    evaluate: &mut impl FnMut(Array1<f64>) -> Result<Point>,
) -> Result<Option<Point>> {
    let slope = from.gradient.dot(direction);
    if slope >= 0.0 || slope.is_nan() {
        return Ok(None);
    }
    let (mut too_short, mut too_long, mut length) = (0.0, f64::INFINITY, 1.0);
    let mut lower = None;
    for _ in 0..MOST_TRIALS {
        let trial = evaluate(&from.position + direction * length)?;
        if trial.value < from.value + SUFFICIENT_DECREASE * length * slope {
            if trial.gradient.dot(direction) >= CURVATURE * slope {
                return Ok(Some(trial));
            }
            (too_short, lower) = (length, Some(trial));
        } else {
            too_long = length;
        }
        length = if too_long.is_finite() { 0.5 * (too_short + too_long) } else { 2.0 * length };
    }
    Ok(lower)
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_minimum_of_rosenbrocks_valley() {
        let valley = |at: &[f64], gradient: &mut [f64]| {
            let (along, across) = (1.0 - at[0], at[1] - at[0] * at[0]);
            gradient.copy_from_slice(&[-2.0 * along - 400.0 * at[0] * across, 200.0 * across]);
            Ok(along * along + 100.0 * across * across)
        };
        let mut point = [-1.2, 1.0];
        super::minimize(&mut point, 100, valley, |_, _| Ok(true)).unwrap();
        assert!(point.iter().all(|coordinate| (coordinate - 1.0).abs() < 1e-6), "{point:?}");
    }
}
