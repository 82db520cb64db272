//! The fastest kernels of past trials, from which a search starts.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use super::{Id, Store};
use crate::disk::yaml;
use crate::parameter::Section;
use crate::solution::Solution;

/// The leaders at one size, on one device.
pub struct Podium {
    pub device: Id,
    /// As shown to users.
    pub size: Vec<u64>,
    /// Fastest first, each with a solution that gives it.
    pub kernels: Vec<(Id, Rc<Solution>)>,
}

const QUERY: &str = "SELECT trial, device, size, kernel, solution FROM (
        SELECT trial, device, size, kernel, rigour, row_number() OVER (PARTITION BY trial ORDER BY microseconds) AS place
        FROM trial JOIN measurement ON trial = trial.id WHERE problem = ? AND microseconds IS NOT NULL
    ) JOIN kernel ON kernel = kernel.id WHERE place <= 8 OR rigour = 2 ORDER BY trial, place";

impl Store {
    /// For every trial of the problem type with this name.
    pub fn podiums(&self, problem: &str) -> Result<Vec<Podium>> {
        let (mut podiums, mut solutions, mut last_trial) = (Vec::<Podium>::new(), HashMap::new(), None::<Id>);
        self.with(|connection| {
            let mut query = connection.prepare_cached(QUERY)?;
            let mut rows = query.query([problem])?;
            while let Some(row) = rows.next()? {
                let (trial, kernel, text) = (row.get(0)?, row.get(3)?, row.get_ref(4)?.as_str()?);
                if last_trial.replace(trial) != Some(trial) {
                    let size = serde_json::from_str(row.get_ref(2)?.as_str()?).unwrap_or_default();
                    podiums.push(Podium { device: row.get(1)?, size, kernels: Vec::new() });
                }
                let parse = || Some(Rc::new(Solution::from_value(Section::Solution, &yaml::parse(text).ok()?)));
                if let Some((podium, solution)) =
                    podiums.last_mut().zip(solutions.entry(kernel).or_insert_with(parse).clone())
                {
                    podium.kernels.push((kernel, solution));
                }
            }
            Ok(())
        })?;
        Ok(podiums)
    }
}
