//! Whether the diagnostics that a run was asked to fix are gone.

use crate::Engine;
use agentabi_ir::{
    Failure,
    api::{ContextItem, RecheckParams, RecheckResult},
};

impl Engine {
    pub async fn recheck(&self, params: RecheckParams) -> Result<RecheckResult, Failure> {
        Ok(RecheckResult { verdict: verdict(&params) })
    }
}

/// Matches by message, as an edit moves the lines.
fn verdict(RecheckParams { context, reported }: &RecheckParams) -> Option<String> {
    let (mut sent, mut left) = (0, 0);
    for item in context {
        let ContextItem::Diagnostics { uri, diagnostics } = item else { continue };
        let mut now = reported.get(uri).cloned().unwrap_or_default();
        sent += diagnostics.len();
        for diagnostic in diagnostics {
            if let Some(at) = now.iter().position(|message| *message == diagnostic.message) {
                now.swap_remove(at);
                left += 1;
            }
        }
    }
    match (sent, left) {
        (0, _) => None,
        (1, 0) => Some("The problem is no longer reported".to_owned()),
        (1, _) => Some("The problem is still reported".to_owned()),
        _ => Some(format!("{left} of {sent} problems still reported")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn one_report_stands_for_one_of_several_equal_problems() {
        let at = json!({"line": 0, "character": 0});
        let sent =
            ["a", "a", "b"].map(|it| json!({"range": {"start": at, "end": at}, "message": it}));
        let context = json!([{"type": "diagnostics", "uri": "u", "diagnostics": sent}]);
        let params = json!({"context": context, "reported": {"u": ["c", "a"], "other": ["b"]}});
        let verdict = verdict(&serde_json::from_value(params).unwrap());
        assert_eq!(verdict.unwrap(), "1 of 3 problems still reported");
    }
}
