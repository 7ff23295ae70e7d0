//! Comparing names the way people mistype them.

/// Drops case and word separators, so that `max_turns`, `Max-Turns` and `maxTurns` compare equal.
pub fn fold(name: &str) -> String {
    let mut folded = name.to_lowercase();
    folded.retain(|c| !is_separator(c));
    folded
}

/// The same as `fold(ascii) == folded`, but it stops at the first difference.
pub(crate) fn folds_to(ascii: &str, folded: &str) -> bool {
    ascii
        .bytes()
        .filter(|byte| !is_separator((*byte).into()))
        .map(|byte| byte.to_ascii_lowercase())
        .eq(folded.bytes())
}

fn is_separator(c: char) -> bool {
    matches!(c, '-' | '_' | ' ')
}

/// Up to three candidates that `wanted` may have meant, closest first.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted: String = fold(wanted).chars().take(256).collect();
    let mut scored: Vec<(f64, &str)> = candidates
        .into_iter()
        .map(|candidate| {
            let folded = fold(candidate);
            let likeness = strsim::normalized_damerau_levenshtein(&wanted, &folded);
            let is_part = wanted.len() > 2 && folded.contains(&wanted);
            (if is_part { likeness.max(0.7) } else { likeness }, candidate)
        })
        .filter(|(likeness, _)| *likeness >= 0.6)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, candidate)| candidate).collect()
}
