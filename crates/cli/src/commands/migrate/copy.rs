use crate::context::{Context, setting};
use crate::error::{Outcome, usage};
use crate::frame::Command;
use crate::input;
use crate::migrate::copy::{Copier, Ledger, Orders, PARTS};
use crate::migrate::source::SourceFlags;

/// Bring a Nomad cluster's objects over to herder
///
/// Copies namespaces, node pools, the scheduler's configuration, policies, roles, tokens, auth
/// methods, binding rules, variables and jobs from the cluster at -from, which is only read, to the
/// one that the general options name. It can be repeated, and deletes nothing.
///
/// Jobs arrive stopped. A job that has been started on herder is left alone from then on, and so is
/// a variable that was changed there. Dynamic host volumes are only listed.
///
/// The exit code is 0 if all was copied, 2 if some objects were not, and 1 for an error.
#[derive(clap::Args)]
pub struct Copy {
    /// Say what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Copy only this part; may be repeated. One of namespaces, node-pools, scheduler, policies,
    /// roles, tokens, auth-methods, binding-rules, variables, volumes and jobs
    #[arg(long, value_name = "PART", value_parser = input::one_of(&PARTS))]
    only: Vec<String>,
    /// Start this job, whether or not it still runs in Nomad; may be repeated. Write it as ID for
    /// the namespace "default" or that of -namespace, or else as NAMESPACE/ID
    #[arg(long, value_name = "JOB")]
    start: Vec<String>,
    /// Start each service, system and parameterized job that is not stopped in Nomad, so that it runs
    /// in both. Batch and periodic jobs start only by name
    #[arg(long)]
    start_services: bool,
    /// Also replace jobs that have been started on herder, and variables that were changed there
    #[arg(long)]
    overwrite: bool,
    /// Send this Vault token with the jobs. The default is VAULT_TOKEN
    #[arg(long, value_name = "SECRET")]
    vault_token: Option<String>,
    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
    /// Also list the objects that are the same already
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    source: SourceFlags,
}

impl Command for Copy {
    async fn run(self, context: &Context) -> Outcome {
        let Some(source) = self.source.connect()? else {
            return usage("-from is missing; give the address of a Nomad agent");
        };
        let is_wanted = |part: &str| self.only.is_empty() || self.only.iter().any(|it| it == part);
        if !is_wanted("jobs") && (self.start_services || !self.start.is_empty()) {
            return usage("no job can be started without -only=jobs");
        }
        let orders = Orders {
            dry_run: self.dry_run,
            overwrite: self.overwrite,
            start: self.start,
            start_services: self.start_services,
            vault_token: setting(self.vault_token, "VAULT_TOKEN"),
        };
        let copier = Copier::new(context.ui, source, context.client()?, orders).await?;
        let mut ledger = Ledger::new(self.dry_run);
        for part in PARTS.into_iter().filter(|part| is_wanted(part)) {
            let page = ledger.add(copier.copy(part).await, self.verbose);
            if !self.json {
                context.ui.print(&page)?;
            }
        }
        match self.json {
            true => context.ui.write(crate::output::json(&ledger)?)?,
            false => context.ui.print(&ledger.summary())?,
        }
        Ok(if ledger.has_failures() { 2 } else { 0 })
    }
}
