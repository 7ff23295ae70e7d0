//! The verdicts as JUnit XML.

use super::Verdict;
use crate::text::markup;

pub fn xml(verdicts: &[Verdict]) -> String {
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n".to_owned();
    for suite in verdicts.chunk_by(|a, b| a.agent == b.agent) {
        let (agent, failures) = (
            markup(&suite[0].agent),
            suite.iter().filter(|verdict| !verdict.faults.is_empty()).count(),
        );
        xml += &format!(
            "  <testsuite name=\"{agent}\" tests=\"{}\" failures=\"{failures}\">\n",
            suite.len()
        );
        for Verdict { title, faults, seconds, .. } in suite {
            let failure = faults.first().map(|first| {
                format!(
                    "<failure message=\"{}\">{}</failure>",
                    markup(first),
                    markup(&faults.join("\n"))
                )
            });
            xml += &format!(
                "    <testcase classname=\"{agent}\" name=\"{}\" time=\"{seconds:.3}\">{}</testcase>\n",
                markup(title),
                failure.unwrap_or_default()
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
