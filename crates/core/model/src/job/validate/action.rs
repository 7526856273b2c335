use std::collections::BTreeSet;

use super::name;
use crate::job::*;

const LONGEST_NAME: usize = 128;

pub(super) fn actions(actions: &[Action], at: At<'_>) {
    let mut names = BTreeSet::new();
    at.each("action", actions, |action, at| {
        name(&action.name, &mut names, "action", at);
        let has_space = action.name.contains(|c: char| c.is_ascii_whitespace());
        if has_space || action.name.chars().count() > LONGEST_NAME {
            at.report(format_args!(
                "needs a name of up to {LONGEST_NAME} characters, without white space"
            ));
        }
        at.require("command", &action.command);
    });
}
