use herder_wire::AclBindingRule;

use crate::context::Context;
use crate::error::{Outcome, usage};
use crate::frame::Command;
use crate::input::one_of;
use crate::output::{Format, Page, Paging};
use crate::views::login as views;

#[derive(clap::Args)]
struct Settings {
    /// A note for operators
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Whom it applies to, as a filter over value.NAME and list.NAME; without one, everybody
    #[arg(long, value_name = "FILTER")]
    selector: Option<String>,
    /// What it gives: role, policy or management
    #[arg(long, value_name = "TYPE", value_parser = one_of(&["role", "policy", "management"]))]
    bind_type: Option<String>,
    /// Which role or policy; ${value.NAME} stands for a claim
    #[arg(long, value_name = "NAME")]
    bind_name: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Settings {
    async fn put(self, context: &Context, old: AclBindingRule) -> Outcome {
        let bind_type = self.bind_type.unwrap_or(old.bind_type);
        let old_name = Some(old.bind_name).filter(|_| bind_type != "management");
        let rule = AclBindingRule {
            description: self.description.unwrap_or(old.description),
            selector: self.selector.unwrap_or(old.selector),
            bind_name: self.bind_name.or(old_name).unwrap_or_default(),
            bind_type,
            ..old
        };
        let request = context.client()?.put_binding_rule(&rule)?;
        self.format.show(context.ui, request, views::rule).await
    }
}

/// Give a role or policy to those who log in with a method
#[derive(clap::Args)]
pub struct Create {
    /// The method whose logins it applies to
    #[arg(long, value_name = "NAME")]
    auth_method: String,
    #[command(flatten)]
    settings: Settings,
}

impl Command for Create {
    async fn run(self, context: &Context) -> Outcome {
        let new = AclBindingRule { auth_method: self.auth_method, ..Default::default() };
        self.settings.put(context, new).await
    }
}

/// Change a binding rule; what is not given stays
#[derive(clap::Args)]
pub struct Update {
    #[command(flatten)]
    settings: Settings,
    /// Keep only its id and method, so that without -selector it applies to everybody
    #[arg(long)]
    no_merge: bool,
    /// Go ahead only if it belongs to this method, which cannot be changed
    #[arg(long, value_name = "NAME")]
    auth_method: Option<String>,
    id: String,
}

impl Command for Update {
    async fn run(self, context: &Context) -> Outcome {
        let mut old = context.client()?.binding_rule(&self.id).await?;
        if self.no_merge {
            if self.settings.bind_type.is_none() {
                return usage("-no-merge needs -bind-type");
            }
            old = AclBindingRule { id: old.id, auth_method: old.auth_method, ..Default::default() };
        }
        old.auth_method = self.auth_method.unwrap_or(old.auth_method);
        self.settings.put(context, old).await
    }
}

/// Show a binding rule
#[derive(clap::Args)]
pub struct Info {
    #[command(flatten)]
    format: Format,
    id: String,
}

impl Command for Info {
    async fn run(self, context: &Context) -> Outcome {
        self.format.show(context.ui, context.client()?.binding_rule(&self.id), views::rule).await
    }
}

/// List the binding rules
#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    paging: Paging,
}

impl Command for List {
    async fn run(self, context: &Context) -> Outcome {
        let view =
            async |all: Vec<_>| Ok(Page::list(views::rules(&all), "No ACL binding rules found"));
        self.paging.list(context.ui, &self.format, context.client()?.binding_rules(), view).await
    }
}

/// Delete a binding rule
#[derive(clap::Args)]
pub struct Delete {
    id: String,
}

impl Command for Delete {
    async fn run(self, context: &Context) -> Outcome {
        context.client()?.delete_binding_rule(&self.id).await?;
        context.ui.say(format!("ACL binding rule {} successfully deleted", self.id)).map(|()| 0)
    }
}
