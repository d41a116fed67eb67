//! Full retraining (section 2.2): the comparison of networks trained with and without an input.

use ndarray::{aview1, s};

use super::modification::merge_each;
use super::scores::Scores;
use crate::Result;
use crate::network::{Comparison, Dataset, Network, Pass, Scale};
use crate::numerics::{BLOCK_ROWS, Job, blocks, load_rows, panel, row};

/// The performance that each ensemble loses against the first. An ensemble is some networks of
/// one shape, whose errors are averaged, and the columns of `data` that they take.
pub fn compare_ensembles(
    ensembles: &[(Vec<Network>, Vec<usize>)],
    data: &Dataset,
    job: &Job,
) -> Result<Scores> {
    let scale = Scale::new(data)?;
    let work = |piece| {
        let mut sums = vec![Comparison::default(); ensembles.len()];
        for rows in blocks(piece, BLOCK_ROWS) {
            let mut targets = panel(data.targets.ncols(), rows.len());
            load_rows(&mut targets, &data.targets, rows.clone(), None);
            let (totals, weights) = (scale.row_totals(&targets), data.weights_of(rows.clone()));
            let mut errors = panel::<f64>(ensembles.len(), rows.len());
            for (index, (networks, columns)) in ensembles.iter().enumerate() {
                let mut inputs = panel(columns.len(), rows.len());
                load_rows(&mut inputs, &data.inputs, rows.clone(), Some(columns));
                let mut pass = Pass::new(&networks[0], rows.len());
                for network in networks {
                    job.check()?;
                    pass.run(&network.layers, &inputs);
                    let found = &mut [0.0; BLOCK_ROWS][..rows.len()];
                    scale.row_errors(&pass.outputs(), &targets, found);
                    let share = 1.0 / networks.len() as f64;
                    errors.slice_mut(s![index, ..]).scaled_add(share, &aview1(found));
                }
                let reference = (index > 0).then(|| row(&errors, 0));
                sums[index].add(row(&errors, index), reference, Some(&totals), weights);
            }
        }
        Ok(sums)
    };
    let sums = job.reduce(0..data.rows(), data.piece_rows(), &work, &merge_each)?;
    let losses = sums[1..].iter().map(Comparison::score).collect::<Result<_>>()?;
    Ok(Scores { baseline: 1.0 - sums[0].score()?.mean, losses })
}
