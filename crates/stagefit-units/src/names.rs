const MOST_SUGGESTIONS: usize = 3;
const LEAST_SIMILARITY: f64 = 0.8;

/// Up to three of the `known` names that `typed` may be a slip for, likeliest first.
pub fn near_names<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.to_lowercase();
    let similarity = |name: &str| {
        let name = name.to_lowercase();
        let alike = strsim::jaro_winkler(&typed, &name);
        if name.contains(&typed) { alike.max(LEAST_SIMILARITY) } else { alike }
    };
    let mut near: Vec<_> = known.into_iter().map(|name| (similarity(name), name)).collect();
    near.retain(|&(alike, _)| alike >= LEAST_SIMILARITY);
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(MOST_SUGGESTIONS).map(|(_, name)| name).collect()
}
