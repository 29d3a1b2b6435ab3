//! Model prices, for estimating the cost of agents that report only token counts.

use std::collections::BTreeMap;

use tetherline_protocol::agent::Usage;

const TOKENS_PER_PRICE_UNIT: f64 = 1_000_000.0;

/// List prices of December 2026: model name, input, cached input, output.
const BUILT_IN_PRICES: &[(&str, f64, f64, f64)] = &[
    ("claude-fable-5", 10.0, 1.0, 50.0),
    ("claude-fable-5-1", 10.0, 0.25, 50.0),
    ("claude-fable-5-2", 8.0, 0.2, 40.0),
    ("claude-haiku-4-5", 1.0, 0.1, 5.0),
    ("claude-opus-5", 5.0, 0.5, 25.0),
    ("claude-opus-5-5", 4.0, 0.2, 20.0),
    ("claude-opus-5-6", 4.0, 0.2, 20.0),
    ("claude-sonnet-5", 2.0, 0.2, 10.0),
    ("claude-sonnet-5-5", 2.0, 0.2, 10.0),
    ("claude-sonnet-5-6", 2.0, 0.1, 10.0),
    ("deepseek-v4-flash", 0.14, 0.028, 0.28),
    ("deepseek-v4-pro", 1.74, 0.145, 3.48),
    ("gemini-2.5-flash", 0.3, 0.03, 2.5),
    ("gemini-2.5-pro", 1.25, 0.125, 10.0),
    ("gemini-3.5-flash", 1.5, 0.15, 9.0),
    ("gemini-3.8-flash", 1.5, 0.15, 7.5),
    ("gemini-4-argon", 4.0, 0.2, 20.0),
    ("gemini-4-carbon", 4.0, 0.2, 20.0),
    ("gemini-4-hydrogen", 1.5, 0.075, 7.5),
    ("gemini-4-neon", 3.0, 0.15, 15.0),
    ("gpt-5.4", 2.5, 0.25, 15.0),
    ("gpt-5.4-mini", 0.75, 0.075, 4.5),
    ("gpt-5.5", 5.0, 0.5, 30.0),
    ("gpt-5.6-luna", 0.2, 0.02, 1.2),
    ("gpt-5.6-sol", 4.0, 0.4, 20.0),
    ("gpt-5.6-terra", 2.0, 0.2, 12.0),
    ("gpt-6-astra", 10.0, 1.0, 50.0),
    ("gpt-6-luna", 0.1, 0.01, 0.5),
    ("gpt-6-sol", 2.0, 0.2, 10.0),
    ("gpt-6.1-sol", 2.0, 0.1, 10.0),
    ("gpt-6.1-terra", 1.0, 0.05, 5.0),
    ("gpt-6.2-astra", 8.0, 0.4, 40.0),
    ("gpt-6.2-sol", 2.0, 0.1, 10.0),
    ("gpt-6.3-astra", 8.0, 0.4, 40.0),
    ("kimi-k3", 3.0, 0.3, 15.0),
    ("kimi-k3.1-pro", 2.0, 0.2, 10.0),
];

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    pub input: f64,
    pub cached_input: f64,
    pub output: f64,
}

/// Prices by lower-case model name. The default holds the built-in prices.
#[derive(Clone, Debug, PartialEq)]
pub struct PriceTable(BTreeMap<String, Price>);

impl Default for PriceTable {
    fn default() -> Self {
        let prices = BUILT_IN_PRICES.iter().map(|&(model, input, cached_input, output)| {
            (model.to_owned(), Price { input, cached_input, output })
        });
        Self(prices.collect())
    }
}

impl PriceTable {
    pub fn set_price(&mut self, model: &str, price: Price) {
        self.0.insert(model.to_lowercase(), price);
    }

    /// Returns the cost of the tokens in `usage`, in US dollars. If `usage.model` is not in the
    /// table, the highest price of each token type applies.
    pub fn estimate_cost(&self, usage: &Usage) -> f64 {
        let price = usage.model.as_deref().and_then(|model| self.find_price(model));
        let price = price.unwrap_or_else(|| self.get_highest_price());
        let cached_tokens = usage.cached_input_tokens.min(usage.input_tokens);
        let total = (usage.input_tokens - cached_tokens) as f64 * price.input
            + cached_tokens as f64 * price.cached_input
            + usage.output_tokens as f64 * price.output;
        total / TOKENS_PER_PRICE_UNIT
    }

    /// Matches `model` exactly, or else without its `provider/` prefix.
    fn find_price(&self, model: &str) -> Option<Price> {
        let model = model.to_lowercase();
        self.0.get(&model).or_else(|| self.0.get(model.rsplit_once('/')?.1)).copied()
    }

    fn get_highest_price(&self) -> Price {
        self.0.values().fold(Price::default(), |highest, price| Price {
            input: highest.input.max(price.input),
            cached_input: highest.cached_input.max(price.cached_input),
            output: highest.output.max(price.output),
        })
    }
}
