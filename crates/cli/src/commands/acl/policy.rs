//! `acl policy …`.

use herder_wire::{AclPolicy, JobAcl};

use crate::context::Context;
use crate::error::{Outcome, fail, usage};
use crate::frame::Command;
use crate::output::{Format, Page, Paging};
use crate::{input, views};

/// Make or replace a policy
///
/// FILE holds its rules, in HCL or JSON; - is standard input. The policy named anonymous applies to
/// requests without a token.
#[derive(clap::Args)]
pub struct Apply {
    /// Say what it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Attach it to the tasks of this job, in the namespace of -namespace
    #[arg(long)]
    job: Option<String>,
    /// With -job, only to those of this group
    #[arg(long, requires = "job")]
    group: Option<String>,
    /// With -group, only to this task
    #[arg(long, requires = "group")]
    task: Option<String>,
    name: String,
    file: String,
}

impl Command for Apply {
    async fn run(self, context: &Context) -> Outcome {
        let job_acl = match (self.job, context.config.namespace.clone()) {
            (None, _) => None,
            (Some(job_id), Some(namespace)) if namespace != "*" => {
                let (group, task) = (self.group.unwrap_or_default(), self.task.unwrap_or_default());
                Some(JobAcl { namespace, job_id, group, task })
            }
            (Some(_), _) => return usage("-job needs the job's -namespace"),
        };
        let file = input::source(&self.file)?;
        // A server takes no rules at all, and so a failed pipe would wipe out a policy.
        let body = match file.text().trim_start().starts_with('{') {
            true => herder_hcl::parse_json(&file),
            false => herder_hcl::parse_hcl1(&file),
        };
        if body.is_ok_and(|body| body.items.is_empty()) {
            return fail(format!(
                "{} has no rules; add one, such as namespace \"default\" {{ policy = \"read\" }}",
                file.name()
            ));
        }
        let policy = AclPolicy {
            name: self.name,
            description: self.description.unwrap_or_default(),
            rules: file.text().to_owned(),
            job_acl,
            ..AclPolicy::default()
        };
        context.client()?.put_acl_policy(&policy).await?;
        context.ui.say(format!("Successfully wrote {:?} ACL policy!", policy.name)).map(|()| 0)
    }
}

/// Show a policy and its rules
#[derive(clap::Args)]
pub struct Info {
    #[command(flatten)]
    format: Format,
    name: String,
}

impl Command for Info {
    async fn run(self, context: &Context) -> Outcome {
        let client = context.client()?;
        // Without such a policy, the route answers with a list.
        if self.name == "self" && client.acl_policies().await?.iter().all(|it| it.name != "self") {
            return fail("ACL policy \"self\" not found; `herder acl policy self` lists your own");
        }
        self.format.show(context.ui, client.acl_policy(&self.name), views::acl::policy).await
    }
}

/// List the policies: all for a management token, and otherwise its own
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
            async |all: Vec<_>| Ok(Page::list(views::acl::policies(&all), "No policies found"));
        self.paging.list(context.ui, &self.format, context.client()?.acl_policies(), view).await
    }
}

/// List the policies of the token or the task's identity that is in use
#[derive(clap::Args)]
pub struct Own {
    #[command(flatten)]
    format: Format,
}

impl Command for Own {
    async fn run(self, context: &Context) -> Outcome {
        let (ui, client) = (context.ui, context.client()?);
        // A task's identity has no token to show. Any other failure comes again below.
        if client.own_acl_token().await.is_ok_and(|token| token.kind == "management") {
            return match self.format.is_chosen() {
                true => self.format.print(ui, &serde_json::json!([])),
                false => ui.say("A management token needs no policies").map(|()| 0),
            };
        }
        let view = |all: &Vec<_>| Page::list(views::acl::policies(all), "No policies found");
        self.format.show(ui, client.acl_policies(), view).await
    }
}

/// Delete a policy
#[derive(clap::Args)]
pub struct Delete {
    name: String,
}

impl Command for Delete {
    async fn run(self, context: &Context) -> Outcome {
        context.client()?.delete_acl_policy(&self.name).await?;
        context.ui.say(format!("Successfully deleted {} policy!", self.name)).map(|()| 0)
    }
}
