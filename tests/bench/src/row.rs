//! One line of the table.

use std::fmt;

pub const HEADER: &str = "| Work | agentabi | Beside | Target | Met |\n|---|---|---|---|---|";

pub struct Row {
    name: String,
    value: f64,
    unit: String,
    beside: String,
    target: Option<(String, bool)>,
}

impl Row {
    pub fn new(name: impl Into<String>, value: f64, unit: &str) -> Self {
        Self {
            name: name.into(),
            value,
            unit: unit.to_owned(),
            beside: String::new(),
            target: None,
        }
    }

    pub fn at_most(self, limit: f64) -> Self {
        let target = format!("at most {limit} {}", self.unit);
        self.aiming(target, |value| value <= limit)
    }

    /// The value must be `factor` times less than a peer's.
    pub fn less_than(self, peer: &str, theirs: f64, factor: f64) -> Self {
        let ratio = format!("{:.1}x ours", theirs / self.value);
        self.beside(peer, theirs, ratio)
            .aiming(format!("{factor}x less"), |it| it * factor <= theirs)
    }

    /// The value may be `factor` times a baseline.
    pub fn within_times(self, baseline: &str, theirs: f64, factor: f64) -> Self {
        let ratio = format!("ours is {:.2}x", self.value / theirs);
        self.beside(baseline, theirs, ratio)
            .aiming(format!("at most {factor}x"), |it| it <= theirs * factor)
    }

    /// The value may be `margin` more than a baseline.
    pub fn within(self, baseline: &str, theirs: f64, margin: f64) -> Self {
        let gap = format!("ours is {:+.1} {}", self.value - theirs, self.unit);
        let target = format!("at most +{margin} {}", self.unit);
        self.beside(baseline, theirs, gap).aiming(target, |it| it <= theirs + margin)
    }

    fn beside(self, other: &str, theirs: f64, comparison: String) -> Self {
        Self { beside: format!("{other}: {} {} ({comparison})", figure(theirs), self.unit), ..self }
    }

    fn aiming(self, target: String, is_met: impl Fn(f64) -> bool) -> Self {
        Self { target: Some((target, is_met(self.value))), ..self }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, value, unit, beside, target } = self;
        let (target, met) = match target {
            Some((target, true)) => (target.as_str(), "yes"),
            Some((target, false)) => (target.as_str(), "**no**"),
            None => ("", ""),
        };
        write!(formatter, "| {name} | {} {unit} | {beside} | {target} | {met} |", figure(*value))
    }
}

fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0].into_iter().filter(|bound| value < *bound).count();
    format!("{value:.decimals$}")
}
