//! Findings for programs: our JSON, SARIF 2.1.0 and GitHub's annotations.

use serde_json::{Value, json};
use subagent_catalog::Host;
use subagent_format::line_and_column;

use crate::{Checkup, File, Finding, Level, all_rules};

fn full_message(finding: &Finding) -> String {
    finding
        .help
        .as_ref()
        .map_or_else(|| finding.message.clone(), |help| format!("{}; {help}", finding.message))
}

/// From the repository's root, which is what code hosts expect.
fn in_project(file: &File, host: &Host) -> String {
    file.path.strip_prefix(&host.project).unwrap_or(&file.path).to_string_lossy().into_owned()
}

pub fn json(checkup: &Checkup) -> Value {
    let entry = |(file, finding): (&File, &Finding)| {
        let (line, column) = line_and_column(&file.text, finding.span.start);
        json!({
            "rule": finding.rule,
            "severity": finding.level.label(),
            "path": file.path.to_string_lossy(),
            "line": line,
            "column": column,
            "message": full_message(finding),
            "fixable": finding.is_fixable(),
        })
    };
    json!({"findings": checkup.findings().map(entry).collect::<Value>()})
}

pub fn sarif(checkup: &Checkup, host: &Host) -> Value {
    let level = |level: Level| if level == Level::Hint { "note" } else { level.label() };
    let rules = all_rules().map(|rule| json!({"id": rule.name, "shortDescription": {"text": rule.about}, "defaultConfiguration": {"level": level(rule.level)}}));
    let result = |(file, finding): (&File, &Finding)| {
        let [start, end] = [finding.span.start, finding.span.end]
            .map(|offset| line_and_column(&file.text, offset));
        let encode = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        let path: String = in_project(file, host).bytes().map(encode).collect();
        let location = json!({
            "artifactLocation": {"uri": if path.starts_with('/') { format!("file://{path}") } else { path }},
            "region": {"startLine": start.0, "startColumn": start.1, "endLine": end.0, "endColumn": end.1},
        });
        json!({"ruleId": finding.rule, "level": level(finding.level), "message": {"text": full_message(finding)}, "locations": [{"physicalLocation": location}]})
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "subagent", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>()}},
            "columnKind": "unicodeCodePoints",
            "results": checkup.findings().map(result).collect::<Value>(),
        }],
    })
}

pub fn github(checkup: &Checkup, host: &Host, shows_hints: bool) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let annotation = |(file, finding): (&File, &Finding)| {
        let (line, column) = line_and_column(&file.text, finding.span.start);
        let command = if finding.level == Level::Hint { "notice" } else { finding.level.label() };
        let path = data(&in_project(file, host)).replace(':', "%3A").replace(',', "%2C");
        format!(
            "::{command} file={path},line={line},col={column},title={}::{}",
            finding.rule,
            data(&full_message(finding))
        )
    };
    checkup
        .findings()
        .filter(|(_, finding)| shows_hints || finding.level > Level::Hint)
        .map(annotation)
        .collect::<Vec<_>>()
        .join("\n")
}
