//! Puts text from a file or another agent into a message so that it stays data.

/// Tags that we write, and those that models have learnt to take for the system's.
const CONTROL_TAGS: [&str; 12] = [
    "agents",
    "agent-report",
    "agent-message",
    "instructions",
    "git-status",
    "skill",
    "skills",
    "memory",
    "hook-context",
    "system-reminder",
    "system",
    "task-notification",
];
const ROLE_LABELS: [&str; 2] = ["Human:", "Assistant:"];

/// `text` between `<tag name="value">` and `</tag>`. A backslash defuses anything in it that
/// could close the frame or pose as another speaker; nothing is removed.
pub fn framed(tag: &str, attributes: &[(&str, &str)], text: &str) -> String {
    let mut frame = String::with_capacity(text.len() + 64);
    frame.extend(["<", tag]);
    for (name, value) in attributes {
        let value = value
            .replace('"', "&quot;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('\n', " ");
        frame.extend([" ", name, "=\"", &value, "\""]);
    }
    frame.push_str(">\n");
    for line in text.lines() {
        if ROLE_LABELS.iter().any(|label| line.starts_with(label)) {
            frame.push('\\');
        }
        for (index, piece) in line.split('<').enumerate() {
            if index > 0 {
                frame.push_str(if starts_with_control_tag(piece) { "<\\" } else { "<" });
            }
            frame.push_str(piece);
        }
        frame.push('\n');
    }
    frame.extend(["</", tag, ">"]);
    frame
}

fn starts_with_control_tag(after_bracket: &str) -> bool {
    let text = after_bracket.trim_start_matches(['/', ' ']);
    let name = text
        .split(|c: char| !c.is_ascii_alphabetic() && c != '-' && c != '_')
        .next()
        .unwrap_or_default();
    text.starts_with('|') || CONTROL_TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name))
}
