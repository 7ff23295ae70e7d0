//! Recognises a tool call that a small model wrote as text, in JSON, Python or XML.

use crate::gate::Gate;

/// With more prose than this around it, a call is an example in an answer.
const MAX_PROSE_BYTES: usize = 300;
/// What stands right before the name of a tool or an agent, once quotes and spaces are gone.
const NAME_MARKERS: [&str; 5] =
    ["{name:", "{subagent_type:", ",subagent_type:", "<function=", "<invokename="];
const INPUT_MARKERS: [&str; 5] = ["arguments:", "parameters:", "input:", "prompt:", "<parameter"];

/// The tool that the model meant to call, where its reply is little more than the call.
pub(crate) fn call_written_as_text(text: &str, gate: &Gate) -> Option<String> {
    let (start, end) = (text.find(['{', '<'])?, text.rfind(['}', '>'])?);
    let call = text.get(start..=end).filter(|call| text.len() - call.len() <= MAX_PROSE_BYTES)?;
    let bare: String = call
        .chars()
        .filter(|c| !c.is_whitespace() && !"\"'".contains(*c))
        .take(MAX_PROSE_BYTES)
        .collect();
    INPUT_MARKERS.iter().find(|marker| bare.contains(*marker))?;
    let name = NAME_MARKERS
        .iter()
        .find_map(|marker| bare.split_once(marker))?
        .1
        .split([',', '}', '>'])
        .next()?;
    match gate.tools.get(name) {
        Some(_) => Some(name.to_owned()),
        None => gate.is_agent(name).then(|| "Agent".to_owned()),
    }
}
