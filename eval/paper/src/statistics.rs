//! Summary statistics for table cells.

#[derive(Clone, Copy)]
pub struct Statistics {
    pub mean: f64,
    /// The population standard deviation, √(Σ(x − mean)² / n).
    pub standard_deviation: f64,
}

impl Statistics {
    pub fn from_values(values: &[f64]) -> Self {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64;
        Self { mean, standard_deviation: variance.sqrt() }
    }

    pub fn format_cell(self, precision: usize) -> String {
        format!("{:.precision$} ± {:.precision$}", self.mean, self.standard_deviation)
    }
}
