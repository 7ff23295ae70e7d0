//! `@name`, `@agent-name` and `@"name (agent)"` in a prompt.

use subagent_catalog::{Agents, Host};
use subagent_plan::Refusal;

/// The agents that a prompt names, in order. Other words after an `@` are left alone, unless
/// their form says that an agent was meant.
pub(crate) fn mentioned(
    prompt: &str,
    agents: &Agents,
    host: &Host,
) -> Result<Vec<String>, Refusal> {
    let mut names = Vec::new();
    let starts_word =
        |at: usize| prompt[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    for (at, _) in prompt.match_indices('@').filter(|(at, _)| starts_word(*at)).take(100) {
        let rest = &prompt[at + 1..];
        let quoted = rest
            .strip_prefix('"')
            .and_then(|rest| rest.split_once('"')?.0.strip_suffix(" (agent)"));
        let word = rest
            .split(|c: char| c.is_whitespace() || ",;!?)'".contains(c))
            .next()
            .unwrap_or_default();
        let word = word.trim_end_matches(['.', ':']);
        let explicit = quoted.or(word.strip_prefix("agent-"));
        let found = agents
            .find(word, host)
            .or_else(|error| explicit.map_or(Err(error), |name| agents.find(name, host)));
        // At the very start, a word that is not a path can only be an address.
        let is_address = at == 0
            && !word.is_empty()
            && !word.contains(['/', '.'])
            && !host.cwd.join(word).exists();
        match found {
            Ok(listed) if !names.contains(&listed.agent.name) => {
                names.push(listed.agent.name.clone())
            }
            Err(error) if explicit.is_some() || is_address => {
                return Err(Refusal(error.to_string()));
            }
            _ => {}
        }
    }
    Ok(names)
}
