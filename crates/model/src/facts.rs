//! One row of the model table: limits, prices and effort levels.

use serde::Deserialize;
use subagent_format::{CacheTtl, Effort, Keyword};

use crate::Usage;

const WEB_SEARCH_USD: f64 = 0.01;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    /// Sent in the Chat Completions format only.
    pub temperature: Option<f64>,
    input: Option<f64>,
    output: Option<f64>,
    /// A tenth of `input`, unless given.
    cache_read: Option<f64>,
    /// Above this many prompt tokens, every price is multiplied by `long_prompt_factor`.
    long_prompt: Option<u64>,
    long_prompt_factor: Option<f64>,
    /// The levels that the model takes, between spaces.
    efforts: String,
}

impl Facts {
    pub fn has_price(&self) -> bool {
        self.input.is_some() && self.output.is_some()
    }

    pub(crate) fn cost(&self, usage: &Usage, ttl: Option<CacheTtl>) -> Option<f64> {
        let (input, output) = (self.input?, self.output?);
        let cache_write = input * if ttl == Some(CacheTtl::OneHour) { 2.0 } else { 1.25 };
        let per_million = usage.input_tokens as f64 * input
            + usage.cache_creation_input_tokens as f64 * cache_write
            + usage.cache_read_input_tokens as f64 * self.cache_read.unwrap_or(input / 10.0)
            + usage.output_tokens as f64 * output;
        let is_long = self.long_prompt.is_some_and(|limit| usage.prompt_tokens() > limit);
        let factor = self.long_prompt_factor.filter(|_| is_long).unwrap_or(1.0);
        Some(per_million * factor / 1e6 + usage.web_search_requests as f64 * WEB_SEARCH_USD)
    }

    /// The highest level that the model takes and that is no higher than `wanted`.
    pub fn effort(&self, wanted: Effort) -> Option<Effort> {
        let levels = self.efforts.split_whitespace().filter_map(Effort::from_word);
        levels.filter(|level| *level <= wanted).max()
    }
}
