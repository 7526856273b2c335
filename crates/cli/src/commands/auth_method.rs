use herder_model::Duration;
use herder_wire::{AclAuthMethod, AclAuthMethodConfig, Lifetime};

use crate::context::Context;
use crate::error::{Outcome, Result, fail, usage};
use crate::frame::Command;
use crate::input::{self, one_of};
use crate::output::{Format, Page, Paging};
use crate::views::login as views;

#[derive(clap::Args)]
struct Settings {
    /// OIDC, to log in with a browser, or JWT, to log in with a token
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// How long the tokens that it gives last
    #[arg(long, value_name = "DURATION")]
    max_token_ttl: Option<Duration>,
    /// Whether those tokens are local or global
    #[arg(long, value_name = "LOCALITY", value_parser = one_of(&["local", "global"]))]
    token_locality: Option<String>,
    /// Use it when `login` names no method
    #[arg(long)]
    default: Option<bool>,
    /// The provider's settings in JSON, or @FILE, or - for standard input
    #[arg(long, value_name = "JSON")]
    config: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Settings {
    async fn put(self, context: &Context, old: AclAuthMethod) -> Outcome {
        let method = AclAuthMethod {
            kind: self.kind.map_or(old.kind, |kind| kind.to_uppercase()),
            max_token_ttl: Lifetime(self.max_token_ttl.or(old.max_token_ttl.0)),
            token_locality: self.token_locality.unwrap_or(old.token_locality),
            default: self.default.unwrap_or(old.default),
            // The server keeps the old one. Sent back, it would lack what only a newer Nomad knows.
            config: self.config.as_deref().map(config).transpose()?,
            ..old
        };
        let request = context.client()?.put_auth_method(&method)?;
        self.format.show(context.ui, request, views::method).await
    }
}

/// A misspelt key would leave a check out, so it is refused. No error quotes a value.
fn config(given: &str) -> Result<AclAuthMethodConfig> {
    let text = match given.strip_prefix('@').or((given == "-").then_some(given)) {
        Some(path) => input::source(path)?.text().to_owned(),
        None => given.to_owned(),
    };
    let config: AclAuthMethodConfig = serde_json::from_str(&text).or_else(|error| {
        fail(format!(
            "cannot read -config at line {} column {}; give JSON such as {{\"JWKSURL\": \"https://…\"}}, or @FILE",
            error.line(),
            error.column()
        ))
    })?;
    let keys = |json: serde_json::Result<serde_json::Value>| {
        Vec::from_iter(
            json.iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys().cloned()),
        )
    };
    let (known, written) = (keys(serde_json::to_value(&config)), keys(serde_json::from_str(&text)));
    match written.iter().find(|key| !known.iter().any(|it| it.eq_ignore_ascii_case(key))) {
        Some(key) => fail(format!("-config has no setting {key:?}; it has {}", known.join(", "))),
        None => Ok(config),
    }
}

/// Let people log in with an outside provider
#[derive(clap::Args)]
pub struct Create {
    /// What `login -method` calls it
    #[arg(long)]
    name: String,
    #[command(flatten)]
    settings: Settings,
}

impl Command for Create {
    async fn run(self, context: &Context) -> Outcome {
        let Settings { kind, max_token_ttl, token_locality, config, .. } = &self.settings;
        if kind.is_none() || max_token_ttl.is_none() || token_locality.is_none() || config.is_none()
        {
            return usage("give -type, -max-token-ttl, -token-locality and -config");
        }
        self.settings.put(context, AclAuthMethod { name: self.name, ..Default::default() }).await
    }
}

/// Change an auth method; what is not given stays
#[derive(clap::Args)]
pub struct Update {
    #[command(flatten)]
    settings: Settings,
    name: String,
}

impl Command for Update {
    async fn run(self, context: &Context) -> Outcome {
        self.settings.put(context, context.client()?.auth_method(&self.name).await?).await
    }
}

/// Show an auth method
#[derive(clap::Args)]
pub struct Info {
    #[command(flatten)]
    format: Format,
    name: String,
}

impl Command for Info {
    async fn run(self, context: &Context) -> Outcome {
        self.format.show(context.ui, context.client()?.auth_method(&self.name), views::method).await
    }
}

/// List the auth methods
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
            async |all: Vec<_>| Ok(Page::list(views::methods(&all), "No ACL auth methods found"));
        self.paging.list(context.ui, &self.format, context.client()?.auth_methods(), view).await
    }
}

/// Delete an auth method and its binding rules
#[derive(clap::Args)]
pub struct Delete {
    name: String,
}

impl Command for Delete {
    async fn run(self, context: &Context) -> Outcome {
        context.client()?.delete_auth_method(&self.name).await?;
        context.ui.say(format!("ACL auth method {} successfully deleted", self.name)).map(|()| 0)
    }
}
