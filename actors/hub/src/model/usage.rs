//! Tokens and cost, and the limits on them.

use tetherline_config::{PriceTable, Project};
use tetherline_protocol::agent::{Outcome, TurnEnd, Usage};

/// What a conversation has used since it was created.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageTotals {
    pub turns: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars.
    pub cost: f64,
    /// The agent's own running total, from which each turn's cost is derived.
    pub reported_cost: f64,
    pub model: Option<String>,
    pub context_percent: Option<u64>,
}

/// Today's cost in a project that has a spend cap, in US dollars.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DailySpend {
    pub by_project: f64,
    pub by_user: f64,
    /// `false` if the agent reports neither cost nor tokens, so that no cap can be enforced.
    pub is_metered: bool,
}

impl UsageTotals {
    /// Adds `usage`, and returns its cost.
    pub fn add_usage(&mut self, usage: &Usage, prices: &PriceTable, is_capped: bool) -> f64 {
        let (cost, reported_total) = calculate_cost(usage, self.reported_cost, prices, is_capped);
        self.turns += 1;
        self.cost += cost;
        self.reported_cost = reported_total;
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens);
        self.model = usage.model.clone().or(self.model.take());
        let context = usage.context_used.zip(usage.context_size);
        let percent = context.and_then(|(used, size)| used.saturating_mul(100).checked_div(size));
        self.context_percent = percent.or(self.context_percent);
        cost
    }
}

/// Returns the increase of the agent's running total over `previous_total`, and the new total. If the
/// agent reports no total, the cost is estimated from `prices`, provided that `is_capped` is set or that
/// the agent has reported cost before.
fn calculate_cost(usage: &Usage, previous_total: f64, prices: &PriceTable, is_capped: bool) -> (f64, f64) {
    let is_valid = |total: &f64| total.is_finite() && *total >= 0.0;
    let baseline = usage.baseline_cost.filter(is_valid).unwrap_or(previous_total);
    let estimate = || prices.estimate_cost(usage);
    match usage.total_cost.filter(|total| is_valid(total) && *total > 0.0) {
        Some(total) if total >= baseline => (total - baseline, total),
        // The total restarted from zero or from an older saved value. Either way it is an upper bound.
        Some(total) if has_tokens(usage) => (total.min(estimate()), total),
        Some(total) => (total, total),
        None if is_capped || baseline > 0.0 => (estimate(), baseline),
        None => (0.0, baseline),
    }
}

fn has_tokens(usage: &Usage) -> bool {
    usage.input_tokens > 0 || usage.output_tokens > 0
}

pub fn has_spend_cap(project: &Project) -> bool {
    project.daily_spend_per_project.is_some() || project.daily_spend_per_user.is_some()
}

/// Whether `end` completed a turn with neither cost nor tokens.
pub fn is_unmetered_turn(end: &TurnEnd) -> bool {
    end.outcome == Outcome::Completed && end.usage.total_cost.is_none() && !has_tokens(&end.usage)
}
