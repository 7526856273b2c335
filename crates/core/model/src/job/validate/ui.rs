use crate::job::*;

const LONGEST_DESCRIPTION: usize = 1000;

pub(super) fn ui(ui: &Ui, at: At<'_>) {
    at.flag(
        ui.description.chars().count() > LONGEST_DESCRIPTION,
        "description",
        format_args!("is over the limit of {LONGEST_DESCRIPTION} characters"),
    );
}
