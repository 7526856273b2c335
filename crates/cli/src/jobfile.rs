//! The job file of `job run`, `job plan` and `job validate`.
//!
//! The server decides whether a job is valid, since its settings and its version matter. What it
//! objects to is then looked for in the file, to be shown with its line.

use std::path::Path;

use clap::ArgAction;
use herder_hcl::{Diagnostic, Diagnostics, Inputs, Source};
use herder_jobspec::JobFile;
use herder_model::job::{Defaults, JobSpec, Problem, Problems, Resolved};
use herder_sdk::Client;
use herder_wire::JobSubmission;

use crate::context::setting;
use crate::error::{Error, Result, fail};
use crate::host::ThisMachine;
use crate::input;
use crate::output::Ui;
use crate::output::units::quoted;

#[derive(clap::Args)]
pub struct JobFlags {
    /// Set a variable; may be repeated. NOMAD_VAR_name in the environment does the same
    #[arg(long, value_name = "NAME=VALUE", value_parser = input::assignment)]
    var: Vec<(String, String)>,
    /// Set variables from a file; may be repeated
    #[arg(long, value_name = "FILE")]
    var_file: Vec<String>,
    /// Read the file as the API's JSON, such as `job inspect` prints
    #[arg(long)]
    json: bool,
    /// Read the file as the older HCL, which has no variables or functions
    #[arg(long, conflicts_with_all = ["json", "var", "var_file"])]
    hcl1: bool,
    /// Refuse a value for a variable that the job does not declare. On by default
    #[arg(long, action = ArgAction::Set, default_value_t = true)]
    hcl2_strict: bool,
    /// Send this Vault token with the job. The default is VAULT_TOKEN
    #[arg(long, value_name = "SECRET")]
    vault_token: Option<String>,
    /// Set the job's Vault namespace
    #[arg(long, value_name = "NAME")]
    vault_namespace: Option<String>,
    file: String,
}

impl JobFlags {
    pub fn load(&self, ui: Ui) -> Result<Job> {
        if self.file.contains("://") && !Path::new(&self.file).exists() {
            return fail(
                "herder does not fetch job files from URLs yet; pipe the file in, and name it -",
            );
        }
        let source = input::source(&self.file)?;
        let inputs = Inputs {
            env: input::environment(),
            var_files: self
                .var_file
                .iter()
                .map(|path| input::source(path))
                .collect::<Result<_>>()?,
            vars: self.var.clone(),
            strict: self.hcl2_strict,
            base_dir: Path::new(&self.file).parent().map(Path::to_owned).unwrap_or_default(),
        };
        let is_json = source.text().trim_start().starts_with('{');
        let (mut file, format) = if self.json {
            (herder_jobspec::parse_json(&source)?, "json")
        } else if self.hcl1 && !is_json {
            (herder_jobspec::parse_hcl1(&source)?, "hcl1")
        } else {
            (
                herder_jobspec::parse(&source, &inputs, &ThisMachine)?,
                if is_json { "json" } else { "hcl2" },
            )
        };
        ui.diagnostics(&file.warnings);
        let spec = &mut file.spec;
        spec.vault_token =
            setting(self.vault_token.clone(), "VAULT_TOKEN").or(spec.vault_token.take());
        spec.vault_namespace = self.vault_namespace.clone().or(spec.vault_namespace.take());
        // With these too, the stored source can be run again from anywhere.
        let of_env = (format == "hcl2").then(|| herder_hcl::set_by_environment(&source, &inputs));
        let submission = JobSubmission {
            source: source.text().to_owned(),
            format: format.to_owned(),
            variable_flags: of_env.into_iter().flatten().chain(self.var.iter().cloned()).collect(),
            variables: inputs.var_files.iter().map(Source::text).collect::<Vec<_>>().join("\n"),
        };
        Ok(Job { file, submission })
    }

    /// The words that would read the same job again, ready for a shell.
    pub fn words(&self) -> Vec<String> {
        let vars = self.var.iter().map(|(name, value)| format!("-var={name}={value}"));
        let files = self.var_file.iter().map(|path| format!("-var-file={path}"));
        let lenient = (!self.hcl2_strict).then(|| "-hcl2-strict=false".to_owned());
        vars.chain(files)
            .chain(lenient)
            .chain(self.vault_namespace.iter().map(|name| format!("-vault-namespace={name}")))
            .chain(self.hcl1.then(|| "-hcl1".to_owned()))
            .chain([self.file.clone()])
            .map(|word| quoted(&word))
            .collect()
    }
}

pub struct Job {
    pub file: JobFile,
    pub submission: JobSubmission,
}

impl Job {
    pub fn spec(&self) -> &JobSpec {
        &self.file.spec
    }

    /// The job's own region and namespace win over the flags'.
    pub fn aim(&self, mut client: Client) -> Client {
        let JobSpec { region, namespace, .. } = self.spec();
        // A job in the region "global" runs wherever it is sent.
        if let Some(region) = region.as_deref().filter(|name| !matches!(*name, "" | "global")) {
            client = client.in_region(region);
        }
        match namespace.as_deref() {
            None | Some("") => client,
            Some(namespace) => client.in_namespace(namespace),
        }
    }

    /// Checks the job as a server with default settings would.
    pub fn check(&self) -> Result<Resolved, Diagnostics> {
        self.resolve().map_err(|problems| self.file.errors_at(&problems.0))
    }

    fn resolve(&self) -> Result<Resolved, Problems> {
        herder_jobspec::resolve(self.spec(), &Defaults::default())
    }

    /// Turns a server's refusal into one that points into the file, where that is possible.
    pub fn blame(&self, error: herder_sdk::Error) -> Error {
        match &error {
            herder_sdk::Error::Refused { status: 400 | 500, message } => {
                self.objections(message).unwrap_or(error.into())
            }
            _ => error.into(),
        }
    }

    /// `None` if nothing that is wrong with the file is known here.
    pub fn objections(&self, message: &str) -> Option<Error> {
        let problems = match self.resolve() {
            Err(problems) => problems.0,
            Ok(resolved) => mentioned(herder_jobspec::unsupported(&resolved.job), message),
        };
        let mut found = self.file.errors_at(&problems);
        if mentioned(problems, message).is_empty() && !found.is_empty() {
            found.push(Diagnostic::error(format!("the agent says: {}", message.trim())));
        }
        (!found.is_empty()).then(|| found.into())
    }

    /// Shows a server's warnings, with their lines if all of them are known here.
    pub fn warn(&self, ui: Ui, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let known =
            mentioned(self.resolve().map(|resolved| resolved.warnings).unwrap_or_default(), text);
        let is_known = |line: &&str| known.iter().any(|warning| line.contains(&warning.message));
        // Nomad's list has a heading, such as "2 warnings:".
        let mut lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.ends_with(':'));
        if lines.all(|line| is_known(&line)) {
            ui.diagnostics(&self.file.warnings_at(&known));
        } else {
            ui.warn(text);
        }
    }
}

fn mentioned(mut problems: Vec<Problem>, text: &str) -> Vec<Problem> {
    problems.retain(|problem| text.contains(&problem.message));
    problems
}
