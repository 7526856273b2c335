//! Long lists, filtered and cut into pages by the server.

use herder_sdk::Request;
use serde::de::DeserializeOwned;

use super::units::quoted;
use super::{Format, Page, Ui};
use crate::error::{Outcome, Result};

#[derive(clap::Args, Default)]
pub struct Paging {
    /// List only what this filter expression matches
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// List at most this many
    #[arg(long, value_name = "COUNT")]
    per_page: Option<u32>,
    /// Start at the page that an earlier command named
    #[arg(long, value_name = "TOKEN")]
    page_token: Option<String>,
}

impl Paging {
    /// For `conflicts_with_all`, on whatever makes a command show one thing in place of its list.
    /// With the group's name, an error would not say which of them was given.
    pub const FLAGS: [&str; 3] = ["filter", "per_page", "page_token"];

    /// Prints a list as `format` asks, or else through `view`, and says where the next page starts.
    pub async fn list<T: DeserializeOwned>(
        &self,
        ui: Ui,
        format: &Format,
        request: Request<Vec<T>>,
        view: impl AsyncFnOnce(Vec<T>) -> Result<Page>,
    ) -> Outcome {
        let request = self.narrow(request);
        if format.is_chosen() {
            let reply = request.read_as().reply().await?;
            format.print(ui, &reply.value)?;
            Self::point_on(ui, reply.next_token);
        } else {
            let reply = request.reply().await?;
            ui.print(&view(reply.value).await?)?;
            Self::point_on(ui, reply.next_token);
        }
        Ok(0)
    }

    pub fn is_paged(&self) -> bool {
        self.per_page.is_some()
    }

    pub fn filters(&self) -> bool {
        self.filter.is_some()
    }

    /// Lists only what `terms` match as well.
    pub fn and(mut self, terms: impl IntoIterator<Item = String>) -> Self {
        for term in terms {
            self.filter = Some(match self.filter {
                Some(filter) => format!("({filter}) and {term}"),
                None => term,
            });
        }
        self
    }

    pub fn narrow<T>(&self, request: Request<T>) -> Request<T> {
        request
            .param_if("filter", self.filter.as_ref())
            .param_if("per_page", self.per_page)
            .param_if("next_token", self.page_token.as_ref())
    }

    pub fn point_on(ui: Ui, next_token: Option<String>) {
        if let Some(token) = next_token {
            let hint =
                format!("There is more. For the next page, add: -page-token {}", quoted(&token));
            ui.note(Page::default().line("").line(hint));
        }
    }
}
