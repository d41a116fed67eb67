//! One reader's least-squares fit on the columns that are left.

use ndarray::{Array2, ArrayRef2, ArrayViewMut2, Axis, s};

use super::{Listed, Reader, block_cost, breakdown, factor};
use crate::Result;
use crate::numerics::{Job, Real, dot, invert_in_place, matmul_add, row, vectorized};

/// The rows of P that one product updates.
const BAND: usize = 192;

/// The columns that are left stand at the top left of both matrices.
pub struct Fit<'a, T> {
    /// The lower triangle of P.
    inverse: ArrayViewMut2<'a, T>,
    weights: ArrayViewMut2<'a, T>,
    /// The group at each position.
    groups: Vec<Option<usize>>,
    /// The positions of each group.
    positions: Vec<Vec<usize>>,
}

impl<'a, T: Real> Fit<'a, T> {
    pub fn new(mut reader: Reader<'a, T>, group_count: usize, job: &Job) -> Result<Self> {
        assert_eq!(reader.gram.dim(), (reader.weights.nrows(), reader.groups.len()));
        if !invert_in_place(&mut reader.gram, job)? {
            return Err(breakdown());
        }
        let mut fit = Self {
            inverse: reader.gram,
            weights: reader.weights,
            groups: reader.groups,
            positions: vec![Vec::new(); group_count],
        };
        fit.locate_groups();
        Ok(fit)
    }

    fn locate_groups(&mut self) {
        self.positions.iter_mut().for_each(Vec::clear);
        for (position, group) in self.groups.iter().enumerate() {
            group.iter().for_each(|&group| self.positions[group].push(position));
        }
    }

    pub fn positions(&self, group: usize) -> &[usize] {
        &self.positions[group]
    }

    pub fn listed(&self, groups: &[usize], job: &Job) -> Result<Listed> {
        let own: Vec<usize> = groups.iter().flat_map(|&g| self.positions(g)).copied().collect();
        let widths = groups.iter().map(|&group| self.positions(group).len()).collect();
        Ok(Listed {
            inverse: self.inverse_block(&own, &own),
            squares: self.squares(&own, job)?,
            widths,
        })
    }

    fn inverse_block(&self, rows: &[usize], columns: &[usize]) -> Array2<f64> {
        Array2::from_shape_fn((rows.len(), columns.len()), |(i, j)| {
            self.inverse[[rows[i].max(columns[j]), rows[i].min(columns[j])]].widen()
        })
    }

    /// The block of `W·Wᵀ` at these positions.
    fn squares(&self, positions: &[usize], job: &Job) -> Result<Array2<f64>> {
        let weights = self.weights.select(Axis(0), positions);
        let mut squares = Array2::zeros((positions.len(), positions.len()));
        matmul_add(&mut squares, T::of(1.0), &weights, &weights.t(), job)?;
        Ok(squares.mapv(T::widen))
    }

    /// What the group's removal would add to the error.
    pub fn cost(&self, group: usize, job: &Job) -> Result<f64> {
        match *self.positions(group) {
            [only] => {
                let weights = row(&self.weights, only);
                let square = vectorized(
                    #[inline(always)]
                    |_| dot(weights, weights),
                );
                Ok(square.widen() / self.inverse[[only, only]].widen())
            }
            ref own => block_cost(&self.inverse_block(own, own), &self.squares(own, job)?, job),
        }
    }

    /// With `L·Lᵀ = P[leaving, leaving]` and `A = L⁻¹·P[leaving, staying]`, P loses `AᵀA` and W
    /// loses `Aᵀ·L⁻¹·W[leaving]`.
    pub fn remove(&mut self, groups: &[usize], job: &Job) -> Result<()> {
        let mut leaving: Vec<usize> =
            groups.iter().flat_map(|&group| self.positions(group)).copied().collect();
        leaving.sort_unstable();
        // The last columns fill the gaps, so that the others need not move.
        let size = self.groups.len() - leaving.len();
        let gaps = &leaving[..leaving.partition_point(|&position| position < size)];
        let last = (size..self.groups.len()).filter(|at| leaving.binary_search(at).is_err());
        let mut staying: Vec<usize> = (0..size).collect();
        gaps.iter().zip(last).for_each(|(&gap, position)| staying[gap] = position);

        let root = factor(self.inverse_block(&leaving, &leaving), job)?;
        let mut along = self.inverse_block(&staying, &leaving).reversed_axes();
        let mut shifts = self.weights.select(Axis(0), &leaving).mapv(T::widen);
        root.solve_lower(&mut along);
        root.solve_lower(&mut shifts);
        let (along, shifts) = (along.mapv(T::of), shifts.mapv(T::of));
        self.fill(gaps, &staying);

        let mut inverse = self.inverse.slice_mut(s![..size, ..]);
        let mut weights = self.weights.slice_mut(s![..size, ..]);
        let bands = inverse.axis_chunks_iter_mut(Axis(0), BAND);
        let bands = bands.zip(weights.axis_chunks_iter_mut(Axis(0), BAND)).enumerate().rev();
        job.map(bands, |(index, (mut inverse, mut weights))| {
            let end = index * BAND + inverse.nrows();
            let own = along.slice(s![.., index * BAND..end]).reversed_axes();
            let earlier = along.slice(s![.., ..end]);
            matmul_add(&mut inverse.slice_mut(s![.., ..end]), T::of(-1.0), &own, &earlier, job)?;
            matmul_add(&mut weights, T::of(-1.0), &own, &shifts, job)
        })?;
        Ok(())
    }

    /// Moves the column at `staying[gap]` to each of the ascending `gaps`. What is read lies in
    /// rows past the staying ones, which nothing overwrites.
    fn fill(&mut self, gaps: &[usize], staying: &[usize]) {
        let moved = |inverse: &ArrayRef2<T>, i: usize, j: usize| {
            inverse[[staying[i].max(staying[j]), staying[i].min(staying[j])]]
        };
        for (i, &source) in staying.iter().enumerate() {
            if source == i {
                for &j in gaps.iter().take_while(|&&gap| gap < i) {
                    self.inverse[[i, j]] = moved(&self.inverse, i, j);
                }
            } else {
                (0..=i).for_each(|j| self.inverse[[i, j]] = moved(&self.inverse, i, j));
                let (mut to, from) = self.weights.multi_slice_mut((s![i, ..], s![source, ..]));
                to.assign(&from);
            }
        }
        self.groups = staying.iter().map(|&position| self.groups[position]).collect();
        self.locate_groups();
    }
}
