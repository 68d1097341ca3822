//! The inverse of a simplex basis in product form (Dantzig and Orchard-Hays, 1954).

pub const TINY: f64 = 1e-11;

/// A dense vector that knows where its non-zeros may be.
pub struct Sparse {
    pub values: Vec<f64>,
    pub support: Vec<u32>,
    listed: Vec<bool>,
}

impl Sparse {
    pub fn new(length: usize) -> Sparse {
        Sparse { values: vec![0.0; length], support: vec![], listed: vec![false; length] }
    }

    #[inline]
    pub fn add(&mut self, at: u32, amount: f64) {
        self.values[at as usize] += amount;
        if !std::mem::replace(&mut self.listed[at as usize], true) {
            self.support.push(at);
        }
    }

    pub fn clear(&mut self) {
        for at in self.support.drain(..) {
            self.values[at as usize] = 0.0;
            self.listed[at as usize] = false;
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (u32, f64)> {
        self.support.iter().map(|&at| (at, self.values[at as usize])).filter(|entry| entry.1.abs() > TINY)
    }
}

struct Eta {
    row: u32,
    pivot: f64,
    others: std::ops::Range<usize>,
}

#[derive(Default)]
pub struct EtaFile {
    etas: Vec<Eta>,
    entries: Vec<(u32, f64)>,
}

impl EtaFile {
    pub fn clear(&mut self) {
        self.etas.clear();
        self.entries.clear();
    }

    pub fn size(&self) -> usize {
        self.etas.len() + self.entries.len()
    }

    /// Puts a column, already multiplied by the inverse, into the basis at `row`.
    pub fn push(&mut self, row: u32, column: &Sparse) {
        let start = self.entries.len();
        self.entries.extend(column.entries().filter(|entry| entry.0 != row));
        self.etas.push(Eta { row, pivot: column.values[row as usize], others: start..self.entries.len() });
    }

    /// `column := inverse * column`
    pub fn solve(&self, column: &mut Sparse) {
        for eta in &self.etas {
            let value = column.values[eta.row as usize];
            if value.abs() > TINY {
                let value = value / eta.pivot;
                column.values[eta.row as usize] = value;
                self.entries[eta.others.clone()].iter().for_each(|&(at, a)| column.add(at, -a * value));
            }
        }
    }

    /// `row := row * inverse`
    pub fn solve_row(&self, row: &mut Sparse) {
        for eta in self.etas.iter().rev() {
            let others: f64 =
                self.entries[eta.others.clone()].iter().map(|e| e.1 * row.values[e.0 as usize]).sum();
            let old = row.values[eta.row as usize];
            if old != 0.0 || others.abs() > TINY {
                row.add(eta.row, (old - others) / eta.pivot - old);
            }
        }
    }
}
